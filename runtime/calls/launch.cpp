#include "runtime/calls/launch.h"

#include <fmt/format.h>

#include <cstdlib>
#include <string_view>

#include "runtime/calls/staging.h"
#include "runtime/scratch.h"

namespace cudapy {
namespace {

bool sanitize_by_default() {
  const char* const setting = std::getenv("CUDAPY_SANITIZE");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

thread_local std::optional<bool> sanitize_choice;

}  // namespace

bool sanitizing() {
  static const bool by_default = sanitize_by_default();
  return sanitize_choice.value_or(by_default);
}

void set_sanitizing(bool enabled) { sanitize_choice = enabled; }

namespace runtime {
namespace {

/// Narrows `device` to that of the device arrays among `arguments`.
void find_device(const Arguments& arguments, std::optional<Device>& device) {
  for (const Arguments::Item& item : arguments.items()) {
    if (item.array == nullptr) {
      continue;
    }
    if (device && *device != item.array->device()) {
      throw Error(
          ErrorKind::Value,
          fmt::format("the arrays of one launch are on two devices, {0} and {1}; move them to one, as in "
                      "cudapy.asarray(a, device='{0}')",
                      device->name(), item.array->device().name()));
    }
    device = item.array->device();
  }
}

Stream choose_stream(std::optional<Device> device, const Arguments& arguments, const Stream* requested) {
  if (requested != nullptr) {
    if (device && *device != requested->device()) {
      throw Error(ErrorKind::Value,
                  fmt::format("the stream is on {0}, but the arrays are on {1}; use a stream of {1}",
                              requested->device().name(), device->name()));
    }
    return *requested;
  }
  const Device chosen = device ? *device : current_device();
  if (const Stream* const selected = selected_stream(chosen)) {
    return *selected;
  }
  return arguments.first_foreign() != nullptr ? arguments.first_foreign()->producer()
                                              : Stream::default_of(chosen);
}

void write_parameters(const Call& call, std::span<const NdArray* const> arrays, std::span<ir::Word> words) {
  call.route.packer.write_scalars(call.arguments, words.data());
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    ArgumentPacker::write_array(call.route.packer.arrays()[index], *arrays[index], words.data());
  }
}

template <typename Work>
void enqueue(const Call& call, std::span<const NdArray* const> arrays, const Stream& stream,
             const Work& work) {
  if (call.route.lowering->has_tiles) {
    call.route.lowering->require_room_for_tiles(stream.device().properties().limits.shared_bytes,
                                                stream.device().name());
  }
  Scratch<ir::Word, 96> words(call.route.packer.word_count());
  write_parameters(call, arrays, words.span());
  for (const NdArray* array : arrays) {
    array->before_use(stream);
  }
  work(words.span());
  for (const NdArray* array : arrays) {
    array->after_use(stream);
  }
}

/// Whether its arrays can go straight to the kernel.
bool is_direct(const Call& call) {
  return !call.arguments.needs_staging() && call.route.lowering->tables.empty() && !sanitizing();
}

template <typename Work>
void run_directly(const Call& call, const Stream* requested, Effects effects, const Work& work) {
  std::optional<Device> device;
  find_device(call.arguments, device);
  const std::span<const ArgumentPacker::ArrayParameter> parameters = call.route.packer.arrays();
  Scratch<const NdArray*, 24> scratch(parameters.size());
  const std::span<const NdArray*> arrays = scratch.span();
  const std::vector<bool>& written = call.route.lowering->program.traits().written;
  std::size_t count = 0;
  for (const Arguments::Item& item : call.arguments.items()) {
    if (item.array == nullptr) {
      continue;
    }
    const ArgumentPacker::ArrayParameter& parameter = parameters[count];
    if (item.array->read_only() || parameter.layout != frontend::DeclaredType::Layout::Any) {
      check_array(parameter, *item.array, written[parameter.word]);
    }
    if (written[parameter.word] && effects == Effects::Last) {
      item.array->before_write();
    }
    arrays[count++] = item.array;
  }
  const Stream stream = choose_stream(device, call.arguments, requested);
  enqueue(call, arrays, stream, [&](std::span<const ir::Word> words) { work(stream, arrays, words, false); });
}

std::vector<const NdArray*> addresses_of(const std::vector<NdArray>& arrays) {
  std::vector<const NdArray*> addresses;
  addresses.reserve(arrays.size());
  for (const NdArray& array : arrays) {
    addresses.push_back(&array);
  }
  return addresses;
}

}  // namespace

Arguments tables_of(const Call& call) {
  return call.tables != nullptr ? *call.tables : read_tables(*call.route.lowering, call.read_table);
}

void run_staged(const Call& call, const Stream* requested, Effects effects, const StagedWork& work) {
  if (is_direct(call)) {
    return run_directly(call, requested, effects, work);
  }
  const Arguments tables = tables_of(call);
  std::optional<Device> device;
  find_device(call.arguments, device);
  find_device(tables, device);
  Staging staging(call.route, call.arguments, tables);

  Stream stream = choose_stream(device, call.arguments, requested);
  const bool sanitize = sanitizing() && !stream.is_capturing();
  if (sanitize) {
    stream.device().synchronize();
    stream = Stream::default_of(Device::cpu());
  }
  if (effects == Effects::Last) {
    staging.announce_writes();
  }
  const std::vector<NdArray> arrays = staging.place(stream);
  const std::vector<const NdArray*> addresses = addresses_of(arrays);
  enqueue(call, addresses, stream,
          [&](std::span<const ir::Word> words) { work(stream, addresses, words, sanitize); });
  if (sanitize) {
    stream.synchronize();
  }
  staging.finish(stream);
}

void launch(const Call& call, const Geometry& geometry, const Stream* stream) {
  const auto work = [&](const Stream& chosen, auto /*arrays*/, auto words, bool sanitize) {
    call.route.lowering->program.launch_gathering(chosen, {geometry, words}, sanitize);
  };
  if (is_direct(call)) {
    run_directly(call, stream, Effects::Last, work);
  } else {
    run_staged(call, stream, Effects::Last, work);
  }
}

Device device_of(const Call& call) {
  std::optional<Device> device;
  find_device(call.arguments, device);
  find_device(tables_of(call), device);
  return device ? *device : current_device();
}

Stream stream_of(const Call& call, const Arguments& tables) {
  std::optional<Device> device;
  find_device(call.arguments, device);
  find_device(tables, device);
  return choose_stream(device, call.arguments, nullptr);
}

std::vector<ir::Word> parameters_of(const Call& call) {
  if (!is_direct(call)) {
    return imagine_parameters(call, false);
  }
  std::vector<ir::Word> words(call.route.packer.word_count());
  call.route.packer.write_scalars(call.arguments, words.data());
  auto parameter = call.route.packer.arrays().begin();
  for (const Arguments::Item& item : call.arguments.items()) {
    if (item.array != nullptr) {
      ArgumentPacker::write_array(*parameter++, *item.array, words.data());
    }
  }
  return words;
}

std::vector<ir::Word> imagine_parameters(const Call& call, bool on_gpu) {
  const Arguments tables = tables_of(call);
  const std::vector<NdArray> arrays = Staging(call.route, call.arguments, tables).imagine(on_gpu);
  std::vector<ir::Word> words(call.route.packer.word_count());
  write_parameters(call, addresses_of(arrays), words);
  return words;
}

}  // namespace runtime
}  // namespace cudapy
