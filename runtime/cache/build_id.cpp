#include "runtime/cache/build_id.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

namespace cudapy::runtime::disk_cache {
namespace {

using Segment = ElfW(Phdr);

std::string_view find_build_id(std::string_view notes, std::size_t alignment) {
  const auto aligned = [&](std::size_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note;
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t body = std::min(aligned(sizeof note + note.n_namesz), notes.size());
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(body, note.n_descsz);
    }
    notes.remove_prefix(std::min(aligned(body + note.n_descsz), notes.size()));
  }
  return {};
}

int visit_object(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<ElfW(Addr)>(&visit_object) - object->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const Segment& segment) {
        return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
      })) {
    return 0;
  }
  for (const Segment& segment : segments) {
    if (segment.p_type == PT_NOTE) {
      const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      *static_cast<std::string*>(result) +=
          find_build_id({notes, segment.p_memsz}, std::max<std::size_t>(segment.p_align, 4));
    }
  }
  return 1;
}

}  // namespace

const std::string& build_id() {
  static const std::string& id = *[] {
    auto* found = new std::string;
    dl_iterate_phdr(visit_object, found);
    return found;
  }();
  return id;
}

}  // namespace cudapy::runtime::disk_cache
