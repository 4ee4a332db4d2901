// Any bytes as IR. What parses must print as text that parses to the same again.
#include "ir/diagnostic.h"
#include "ir/text.h"
#include "tests/libfuzzer/fuzzer.h"

namespace cudapy::ir {
namespace {

void read_ir(std::string_view text) {
  const std::string printed = print(parse(text));
  std::string again;
  try {
    again = print(parse(printed));
  } catch (const Error& error) {
    again = error.what();
  }
  if (again != printed) {
    internal_error("this text:\n" + printed + "\ncame back as:\n" + again);
  }
}

}  // namespace
}  // namespace cudapy::ir

CUDAPY_FUZZ(cudapy::ir::read_ir)
