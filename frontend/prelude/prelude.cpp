#include "frontend/prelude/prelude.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "frontend/file_module.h"
#include "ir/diagnostic.h"

namespace cudapy::lowering {
namespace {

constexpr std::string_view kNamePrefix = "<cudapy prelude>/";

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "prelude.inc"
};

}  // namespace

std::shared_ptr<const Function> prelude_function(std::string_view file, std::string_view name) {
  static std::once_flag loaded[std::size(kFiles)];
  static std::shared_ptr<const frontend::FileModule> modules[std::size(kFiles)];
  const std::size_t index =
      std::ranges::find(kFiles, file, &std::pair<std::string_view, std::string_view>::first) - kFiles;
  if (index == std::size(kFiles)) {
    ir::internal_error(fmt::format("the prelude has no file {}", file));
  }
  std::call_once(loaded[index], [&] {
    modules[index] = frontend::FileModule::load(std::make_shared<SourceFile>(
        SourceFile{fmt::format("{}{}.py", kNamePrefix, file), std::string(kFiles[index].second)}));
  });
  return modules[index]->function(name).function;
}

bool is_prelude(const SourceFile& source) { return source.name.starts_with(kNamePrefix); }

}  // namespace cudapy::lowering
