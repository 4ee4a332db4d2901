#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy::runtime::disk_cache {

/// An open file descriptor, or none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

struct FileInfo {
  std::string name;
  std::int64_t bytes = 0;
  std::int64_t used_at = 0;  ///< Nanoseconds since the epoch.
};

/// A folder that only this user can write. It is checked once open, and files are then reached through it, so
/// that swapping its path for another changes nothing. Without such a folder, every operation does nothing.
class PrivateFolder {
 public:
  enum class State : std::uint8_t { Usable, Missing, Untrusted };

  explicit PrivateFolder(const std::string& path);
  /// Makes the folder and its parents, where it can.
  static void create(const std::string& path);

  State state() const { return state_; }

  /// The contents of a private, regular file, which is marked as just used.
  std::optional<std::string> read(const std::string& name) const;
  /// Readers see all of the contents or none. Until then they are in a file named `name.*`.
  void publish(const std::string& name, std::string_view contents) const;
  void remove(const std::string& name) const;
  std::vector<FileInfo> files() const;

 private:
  Descriptor descriptor_;
  State state_;
};

}  // namespace cudapy::runtime::disk_cache
