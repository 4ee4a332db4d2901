#include "runtime/cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <random>

namespace cudapy::runtime::disk_cache {
namespace {

constexpr std::int64_t kLargestFile = std::int64_t{256} << 20;

/// The file's status, if it is this user's and nobody else can write it.
std::optional<struct stat> private_status(const Descriptor& file) {
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return std::nullopt;
  }
  return status;
}

/// Repeats `step(done, left)`, a read or a write, until it has moved `size` bytes.
template <typename Step>
bool move_all(std::size_t size, const Step& step) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = step(done, size - done);
    if (moved > 0) {
      done += moved;
    } else if (moved == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    close(number_);
  }
}

PrivateFolder::PrivateFolder(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      state_(!descriptor_                  ? State::Missing
             : private_status(descriptor_) ? State::Usable
                                           : State::Untrusted) {}

void PrivateFolder::create(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

std::optional<std::string> PrivateFolder::read(const std::string& name) const {
  if (state_ != State::Usable) {
    return std::nullopt;
  }
  const Descriptor file(
      openat(descriptor_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const auto status = private_status(file);
  if (!status || !S_ISREG(status->st_mode) || status->st_size > kLargestFile) {
    return std::nullopt;
  }
  std::string contents(status->st_size, '\0');
  const auto step = [&](std::size_t done, std::size_t left) {
    return ::read(file.get(), &contents[done], left);
  };
  if (!move_all(contents.size(), step)) {
    return std::nullopt;
  }
  futimens(file.get(), nullptr);
  return contents;
}

void PrivateFolder::publish(const std::string& name, std::string_view contents) const {
  if (state_ != State::Usable) {
    return;
  }
  const int folder = descriptor_.get();
  const std::string draft = fmt::format("{}.{}-{:x}", name, getpid(), std::random_device()());
  const Descriptor file(
      openat(folder, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) {
    return;
  }
  const auto step = [&](std::size_t done, std::size_t left) {
    return write(file.get(), &contents[done], left);
  };
  if (!move_all(contents.size(), step) || renameat(folder, draft.c_str(), folder, name.c_str()) != 0) {
    remove(draft);
  }
}

void PrivateFolder::remove(const std::string& name) const {
  if (state_ == State::Usable) {
    unlinkat(descriptor_.get(), name.c_str(), 0);
  }
}

std::vector<FileInfo> PrivateFolder::files() const {
  constexpr std::int64_t kNanoseconds = 1000000000;
  std::vector<FileInfo> found;
  if (state_ != State::Usable) {
    return found;
  }
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      fdopendir(openat(descriptor_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    struct stat status = {};
    if (fstatat(descriptor_.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
      found.push_back(
          {entry->d_name, status.st_size, status.st_mtim.tv_sec * kNanoseconds + status.st_mtim.tv_nsec});
    }
  }
  return found;
}

}  // namespace cudapy::runtime::disk_cache
