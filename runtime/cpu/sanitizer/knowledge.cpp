#include "runtime/cpu/sanitizer/knowledge.h"

#include <algorithm>
#include <utility>

#include "runtime/cpu/code.h"

namespace cudapy::runtime::cpu {

Knowledge KnowledgeGraph::add(Knowledge known, Who who, std::uint32_t number, Time until) {
  nodes_.push_back({{known, 0}, who, number, until, std::max(until, nodes_[known].latest)});
  return static_cast<Knowledge>(nodes_.size() - 1);
}

Knowledge KnowledgeGraph::join(Knowledge left, Knowledge right) {
  const auto [older, newer] = std::minmax(left, right);
  if (older == 0 || older == newer || std::ranges::count(nodes_[newer].parts, older) != 0) {
    return newer;
  }
  nodes_.push_back({{older, newer}, Who::Nobody, 0, 0, std::max(nodes_[older].latest, nodes_[newer].latest)});
  return static_cast<Knowledge>(nodes_.size() - 1);
}

void KnowledgeGraph::meet(Knowledge part) {
  if (part != 0 && std::exchange(nodes_[part].met_in, searches_) != searches_) {
    search_->frontier.emplace(nodes_[part].latest, part);
  }
}

bool KnowledgeGraph::includes(Knowledge known, const Trace& access, std::uint32_t block_threads) {
  if (nodes_[known].latest <= access.time) {
    return false;
  }
  if (!search_ || search_->root != known) {
    search_.emplace(known);
    ++searches_;
    meet(known);
  }
  const Time& thread_until = search_->until[key(Who::Thread, access.thread)];
  const std::uint32_t in_block = access.thread % block_threads;
  const Time& warp_until = search_->until[key(Who::Warp, access.thread - in_block % abi::kWarpSize)];
  const Time& block_until = search_->until[key(Who::Block, access.thread - in_block)];
  while (std::max({thread_until, warp_until, block_until}) <= access.time) {
    if (search_->frontier.empty() || search_->frontier.top().first <= access.time) {
      return false;
    }
    const Node& node = nodes_[search_->frontier.top().second];
    search_->frontier.pop();
    if (node.who != Who::Nobody) {
      Time& until = search_->until[key(node.who, node.number)];
      until = std::max(until, node.until);
    }
    meet(node.parts[0]);
    meet(node.parts[1]);
  }
  return true;
}

}  // namespace cudapy::runtime::cpu
