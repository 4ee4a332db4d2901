// Any bytes as a signature or, after a colon, as an annotation.
#include "frontend/signature.h"

#include "tests/libfuzzer/fuzzer.h"

namespace cudapy::frontend {
namespace {

void use(const DeclaredType& type) {
  type.name();
  if (const auto fixed = type.argument_type()) {
    fixed->name();
  }
}

void read_signature(std::string_view text) {
  if (text.starts_with(':')) {
    use(parse_annotation(text.substr(1)));
    return;
  }
  const Signature signature = parse_signature(text);
  use(signature.result);
  for (const Signature::Parameter& parameter : signature.parameters) {
    use(parameter.type);
  }
}

}  // namespace
}  // namespace cudapy::frontend

CUDAPY_FUZZ(cudapy::frontend::read_signature)
