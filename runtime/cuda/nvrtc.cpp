#include "runtime/cuda/nvrtc.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cudapy/error.hpp>
#include <cudapy/host.hpp>
#include <filesystem>
#include <memory>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/standard_headers.h"

namespace cudapy::runtime::cuda {
namespace {

constexpr const char* kFileName = "source.cu";

constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 13;

std::vector<std::string> search_folders(const CudaOptions& options) {
  std::vector<std::string> folders = options.folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root == '/') {
      folders.push_back(fmt::format("{}/lib64", root));
    }
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64"});
  return folders;
}

/// Its functions all return 0 for success. The library stays open.
class Nvrtc {
 public:
  /// A driver loads nothing that a later major version of CUDA has compiled.
  explicit Nvrtc(const CudaOptions& options) {
    const int offered = open_driver().version / 1000;
    const int newest = offered >= kOldestMajor ? offered : kNewestMajor;
    for (const std::filesystem::path folder : search_folders(options)) {
      for (int major = newest; major >= kOldestMajor; --major) {
        library_ = dlopen((folder / fmt::format("libnvrtc.so.{}", major)).c_str(), RTLD_NOW | RTLD_LOCAL);
        if (library_ != nullptr) {
          load_builtins();
          return;
        }
      }
    }
    throw Error(
        ErrorKind::Device,
        fmt::format("compiling CUDA C needs NVRTC, and libnvrtc.so.{0} was not found; run `pip install "
                    "'cudapy[nvrtc{1}]'`, or set CUDA_HOME to a CUDA {0} toolkit",
                    newest, newest == kOldestMajor ? "-cu12" : ""));
  }

  template <typename... Values>
  int call(const char* name, Values... values) const {
    return reinterpret_cast<int (*)(Values...)>(symbol(name))(values...);
  }

  /// One of a program's outputs: `PTX`, `CUBIN` or `ProgramLog`.
  std::string output(void* program, std::string_view kind) const {
    std::size_t size = 0;
    call(fmt::format("nvrtcGet{}Size", kind).c_str(), program, &size);
    std::string bytes(size, '\0');
    if (size > 0) {
      call(fmt::format("nvrtcGet{}", kind).c_str(), program, bytes.data());
    }
    return bytes;
  }

  /// The newest architecture that it knows, up to `sm`.
  int best_architecture(int sm) const {
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> known(count);
    call("nvrtcGetSupportedArchs", known.data());
    std::erase_if(known, [&](int candidate) { return candidate > sm; });
    return known.empty() ? sm : std::ranges::max(known);
  }

  std::filesystem::path folder() const {
    Dl_info place = {};
    dladdr(symbol("nvrtcVersion"), &place);
    return std::filesystem::canonical(place.dli_fname).parent_path();
  }

 private:
  void* symbol(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) {
      throw Error(ErrorKind::Device, fmt::format("the installed NVRTC lacks {}; install a newer one", name));
    }
    return address;
  }

  /// NVRTC asks for its companion by name alone, which fails in a folder that the loader does not search.
  void load_builtins() const {
    int major = 0;
    int minor = 0;
    call("nvrtcVersion", &major, &minor);
    dlopen((folder() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(),
           RTLD_NOW | RTLD_LOCAL);
  }

  void* library_ = nullptr;
};

std::string as_text(std::string bytes) {
  bytes.erase(bytes.find_last_not_of(std::string_view("\n\0", 2)) + 1);
  return bytes;
}

/// The log has lines such as `source.cu(3): error: ...`.
SourcePosition first_error(const std::string& log) {
  const std::size_t mark = log.find("): error");
  const std::size_t open = mark == std::string::npos ? mark : log.rfind('(', mark);
  if (open == std::string::npos) {
    return {kFileName};
  }
  const std::size_t start = log.rfind('\n', open) + 1;
  return {log.substr(start, open - start), static_cast<int>(std::strtol(&log[open + 1], nullptr, 10))};
}

/// The headers that belong to the NVRTC in `root`/lib. CUDA 13 keeps CCCL apart, and each of CUDA 12's wheels
/// has a root of its own.
std::vector<std::filesystem::path> header_folders(const std::filesystem::path& root) {
  std::vector folders = {root / "include", root / "include" / "cccl"};
  if (root.filename() == "cuda_nvrtc") {
    for (const char* wheel : {"cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand"}) {
      folders.push_back(root.parent_path() / wheel / "include");
    }
  }
  return folders;
}

std::vector<std::string> all_flags(const Nvrtc& nvrtc, int sm, const CudaOptions& options) {
  std::vector<std::string> flags = options.flags;
  const auto lacks = [&](std::string_view brief, std::string_view full) {
    return std::ranges::none_of(
        flags, [&](const std::string& flag) { return flag.starts_with(brief) || flag.starts_with(full); });
  };
  // NVRTC would refuse even the declaration of a host function, as in <cuda.h>.
  if (lacks("-default-device", "--device-as-default-execution-space")) {
    flags.emplace_back("-default-device");
  }
  if (lacks("-arch", "--gpu-architecture")) {
    const int best = nvrtc.best_architecture(sm);
    flags.push_back(fmt::format("-arch={}_{}", best == sm ? "sm" : "compute", best));
  }
  // PyTorch's wheels bring headers without the CCCL that they include, which a toolkit may have.
  std::vector<std::string> libraries = search_folders(options);
  std::erase(libraries, "");
  libraries.insert(libraries.begin(), nvrtc.folder());
  for (const std::filesystem::path library : libraries) {
    for (const std::filesystem::path& folder : header_folders(library.parent_path())) {
      flags.push_back("-I" + folder.string());
    }
  }
  flags.push_back(fmt::format("--pre-include={}", kImplicitHeader));
  return flags;
}

}  // namespace

CompiledCuda compile_cuda(std::string_view source, int sm, const CudaOptions& options) {
  const Blocking blocking;
  const Nvrtc nvrtc(options);
  const std::vector<std::string> flags = all_flags(nvrtc, sm, options);
  std::vector<const char*> words(flags.size());
  std::ranges::transform(flags, words.begin(), [](const std::string& flag) { return flag.c_str(); });

  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const StandardHeader& header : standard_headers()) {
    names.push_back(header.name.c_str());
    texts.push_back(header.text.c_str());
  }

  void* handle = nullptr;
  if (nvrtc.call("nvrtcCreateProgram", &handle, std::string(source).c_str(), kFileName,
                 static_cast<int>(names.size()), texts.data(), names.data()) != 0) {
    throw Error(ErrorKind::Device, "NVRTC could not start a compilation");
  }
  const auto destroy = [&](void* program) { nvrtc.call("nvrtcDestroyProgram", &program); };
  const std::unique_ptr<void, decltype(destroy)> program(handle, destroy);
  if (nvrtc.call("nvrtcCompileProgram", handle, static_cast<int>(words.size()), words.data()) != 0) {
    const std::string log = as_text(nvrtc.output(handle, "ProgramLog"));
    const bool lacks_cccl = log.find("cannot open source file \"nv/target\"") != std::string::npos;
    const char* advice = lacks_cccl ? "\nCCCL's headers are missing; run `pip install 'cudapy[nvrtc]'`, or "
                                      "'cudapy[nvrtc-cu12]' for a CUDA 12 driver"
                                    : "";
    throw Error(ErrorKind::Compile, "NVRTC refused the source:\n" + log + advice, first_error(log));
  }
  return {as_text(nvrtc.output(handle, "PTX")), nvrtc.output(handle, "CUBIN")};
}

}  // namespace cudapy::runtime::cuda
