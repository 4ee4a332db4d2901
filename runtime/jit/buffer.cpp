#include "runtime/jit/buffer.h"

#include <bit>

#include "runtime/arrays/changes.h"
#include "runtime/calls/operand.h"
#include "runtime/queue.h"

namespace cudapy::runtime {
namespace {

/// Past this many small writes, one copy of everything is likely to be cheaper.
constexpr std::size_t kMostPatches = 16;
/// So few bytes come to the host as fast as one.
constexpr std::int64_t kMostBytesAtOnce = 256;

Side other(Side side) { return side == Side::Host ? Side::Device : Side::Host; }

std::intptr_t address_of(const NdArray& array) { return std::bit_cast<std::intptr_t>(array.data()); }

}  // namespace

Stream stream_on(Side side, const Stream& stream) {
  return side == Side::Device || !stream.device().is_gpu() ? stream : Stream::default_of(Device::cpu());
}

Buffer::Buffer(NdArray bytes, Side home, std::vector<NdArray> written, const Stream& stream)
    : stream_(stream), size_(bytes.size()), home_(home), borrowed_(true), written_(std::move(written)) {
  copy_on(home) = {std::move(bytes), true};
}

Buffer::Buffer(std::int64_t size, Contents contents, Side home, const Stream& stream)
    : stream_(stream), size_(size), home_(home), blank_(contents) {
  if (contents == Contents::Unset) {
    forgo_zeros();
  }
}

void Buffer::forgo_zeros() {
  blank_ = Contents::Unset;
  copy_on(Side::Host).current = copy_on(Side::Device).current = true;
}

Buffer::Buffer(NdArray bytes, Side side, const Stream& stream)
    : stream_(stream), size_(bytes.size()), home_(side) {
  copy_on(side) = {std::move(bytes), true};
}

NdArray Buffer::new_memory(Side side) const {
  const std::optional<NdArray>& original = copy_on(home_).bytes;
  const std::int64_t shift = original ? address_of(*original) % kImageAlignment : 0;
  const NdArray bytes = NdArray::empty({shift + size_}, Scalar::UInt8, stream_on(side, stream_));
  return shift == 0 ? bytes : bytes.slice(0, shift, size_);
}

const NdArray& Buffer::memory(Side side) {
  std::optional<NdArray>& bytes = copy_on(side).bytes;
  return bytes ? *bytes : bytes.emplace(new_memory(side));
}

Buffer Buffer::duplicate() {
  if (blank_) {
    return {size_, *blank_, home_, stream_};
  }
  const Side side = is_current(Side::Device) ? Side::Device : Side::Host;
  const NdArray bytes = new_memory(side);
  bytes.assign(acquire(side, Intent::Read), stream_on(side, stream_));
  return {bytes, side, stream_};
}

const NdArray& Buffer::acquire(Side side, Intent intent) {
  if (side == Side::Device || !is_current(side)) {
    send_patches();
  }
  if (!is_current(side)) {
    update(side);
  }
  if (intent == Intent::Write) {
    if (side == Side::Device && sent_ && std::exchange(has_returned_, false)) {
      sent_->assign(memory(Side::Device), stream_);
    }
    copy_on(other(side)).current = false;
    patches_.clear();
    blank_.reset();
  }
  return memory(side);
}

void Buffer::update(Side side) {
  const NdArray& target = memory(side);
  if (blank_) {
    const Stream stream = stream_on(side, stream_);
    target.before_use(stream);
    stream.queue().fill(target.data(), size_, {});
    target.after_use(stream);
  } else if (borrowed_ && side == home_) {
    store_written(side);
    has_returned_ = true;
  } else if (home_ == Side::Host && !written_.empty()) {
    sent_ = memory(Side::Host).copy(stream_on(Side::Host, stream_));
    has_returned_ = false;
    target.assign(*sent_, stream_);
  } else {
    target.assign(memory(other(side)), stream_);
  }
  if (side == Side::Host && !blank_) {
    stream_.synchronize();
  }
  copy_on(side).current = true;
}

void Buffer::store_written(Side side) {
  for (const NdArray& member : written_) {
    const auto within = [&](const NdArray& copy) {
      ArrayLayout layout = member.layout();
      layout.data = static_cast<std::byte*>(copy.data()) + (address_of(member) - address_of(memory(side)));
      return copy.view(std::move(layout));
    };
    if (sent_) {
      runtime::fetch_changes(member, within(*sent_), within(memory(Side::Device)), stream_);
    } else {
      member.assign(within(memory(other(side))), stream_);
    }
  }
}

void Buffer::acquire_part(std::int64_t offset, std::int64_t bytes, Intent intent) {
  if (blank_) {
    acquire(home_, Intent::Write);
  }
  const bool has_many = patches_.size() >= kMostPatches;
  if (!is_current(Side::Device) || (intent == Intent::Read && size_ <= kMostBytesAtOnce) ||
      (has_many && is_current(Side::Host))) {
    acquire(Side::Host, intent);
  } else if (intent == Intent::Write && !patches_.empty() &&
             patches_.back().offset + patches_.back().bytes == offset) {
    patches_.back().bytes += bytes;
  } else if (intent == Intent::Write) {
    if (has_many) {
      send_patches();
    }
    patches_.push_back({offset, bytes});
  } else if (!is_current(Side::Host)) {
    send_patches();
    move_part(Side::Host, {offset, bytes});
    stream_.synchronize();
  }
}

void Buffer::move_part(Side to, Patch part) {
  const auto part_of = [&](const NdArray& whole) { return whole.slice(0, part.offset, part.bytes); };
  part_of(memory(to)).assign(part_of(memory(other(to))), stream_);
  if (sent_) {
    part_of(*sent_).assign(part_of(memory(Side::Host)), stream_on(Side::Host, stream_));
  }
}

void Buffer::send_patches() {
  for (const Patch patch : std::exchange(patches_, {})) {
    move_part(Side::Device, patch);
  }
}

void Buffer::store_back() {
  if (borrowed_) {
    acquire(home_, Intent::Read);
  }
}

}  // namespace cudapy::runtime
