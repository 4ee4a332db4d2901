#include "frontend/syntax/parser.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "frontend/syntax/encoding.h"
#include "frontend/syntax/grammar.h"

namespace cudapy::frontend {
namespace {

std::shared_ptr<const ast::Tree> parse_anew(const std::shared_ptr<const SourceFile>& source) {
  auto tree = std::make_shared<ast::Tree>();
  tree->source = syntax::checked_source(source);
  tree->body = syntax::Grammar(*tree).file();
  return tree;
}

class RecentTrees {
 public:
  std::shared_ptr<const ast::Tree> find(const std::shared_ptr<const SourceFile>& source) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return entry.source == source ||
             (entry.source->name == source->name && entry.source->text == source->text);
    });
    if (found == entries_.end()) {
      return nullptr;
    }
    found->source = source;
    entries_.splice(entries_.begin(), entries_, found);
    return found->tree;
  }

  void add(const std::shared_ptr<const SourceFile>& source, const std::shared_ptr<const ast::Tree>& tree) {
    const std::scoped_lock lock(mutex_);
    entries_.push_front({source, tree});
    if (entries_.size() > kCapacity) {
      entries_.pop_back();
    }
  }

 private:
  static constexpr std::size_t kCapacity = 32;

  struct Entry {
    std::shared_ptr<const SourceFile> source;
    std::shared_ptr<const ast::Tree> tree;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace

std::shared_ptr<const ast::Tree> parse(const std::shared_ptr<const SourceFile>& source) {
  // Never destroyed, since another thread may be compiling at exit.
  static auto* const recent = new RecentTrees;
  std::shared_ptr<const ast::Tree> tree = recent->find(source);
  if (!tree) {
    tree = parse_anew(source);
    recent->add(source, tree);
  }
  return tree;
}

}  // namespace cudapy::frontend
