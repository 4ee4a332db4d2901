#include "runtime/cuda/nvrtc.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cudapy/error.hpp>
#include <cudapy/host.hpp>
#include <filesystem>
#include <memory>

namespace cudapy::runtime::cuda {
namespace {

constexpr const char* kFileName = "source.cu";

/// NVRTC has the C library's functions built in, but none of its headers.
constexpr std::array kHeaderNames = {"stdint.h", "assert.h", "math.h", "stdio.h", "stdlib.h"};
constexpr std::array<const char*, kHeaderNames.size()> kHeaders = {
    "typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;\n"
    "typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned int uint32_t;\n"
    "typedef unsigned long long uint64_t;\n",
    "", "", "", ""};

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
  explicit Nvrtc(const CudaOptions& options) {
    for (const std::string& folder : search_folders(options)) {
      for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
        library_ = dlopen((std::filesystem::path(folder) / name).c_str(), RTLD_NOW | RTLD_LOCAL);
        if (library_ != nullptr) {
          load_builtins();
          return;
        }
      }
    }
    throw Error(
        ErrorKind::Device,
        "compiling CUDA C needs NVRTC, and libnvrtc was not found; run `pip install nvidia-cuda-nvrtc`, "
        "or set CUDA_HOME to a CUDA toolkit");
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
    return std::filesystem::path(place.dli_fname).parent_path();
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

std::vector<std::string> all_flags(const Nvrtc& nvrtc, int sm, const CudaOptions& options) {
  std::vector<std::string> flags = options.flags;
  if (std::ranges::none_of(flags, [](const std::string& flag) {
        return flag.starts_with("-arch") || flag.starts_with("--gpu-architecture");
      })) {
    const int best = nvrtc.best_architecture(sm);
    flags.push_back(fmt::format("-arch={}_{}", best == sm ? "sm" : "compute", best));
  }
  flags.push_back("-I" + (nvrtc.folder().parent_path() / "include").string());
  return flags;
}

}  // namespace

CompiledCuda compile_cuda(std::string_view source, int sm, const CudaOptions& options) {
  const Blocking blocking;
  const Nvrtc nvrtc(options);
  const std::vector<std::string> flags = all_flags(nvrtc, sm, options);
  std::vector<const char*> words(flags.size());
  std::ranges::transform(flags, words.begin(), [](const std::string& flag) { return flag.c_str(); });

  void* handle = nullptr;
  if (nvrtc.call("nvrtcCreateProgram", &handle, std::string(source).c_str(), kFileName,
                 static_cast<int>(kHeaders.size()), kHeaders.data(), kHeaderNames.data()) != 0) {
    throw Error(ErrorKind::Device, "NVRTC could not start a compilation");
  }
  const auto destroy = [&](void* program) { nvrtc.call("nvrtcDestroyProgram", &program); };
  const std::unique_ptr<void, decltype(destroy)> program(handle, destroy);
  if (nvrtc.call("nvrtcCompileProgram", handle, static_cast<int>(words.size()), words.data()) != 0) {
    const std::string log = as_text(nvrtc.output(handle, "ProgramLog"));
    throw Error(ErrorKind::Compile, "NVRTC refused the source:\n" + log, first_error(log));
  }
  return {as_text(nvrtc.output(handle, "PTX")), nvrtc.output(handle, "CUBIN")};
}

}  // namespace cudapy::runtime::cuda
