#include "ir/tiles/fetches.h"

#include <functional>

#include "ir/facts.h"

namespace cudapy::ir::tiles {
namespace {

using Action = std::function<void()>;

constexpr std::int64_t kSectorBytes = 32;

class Fetcher {
 public:
  Fetcher(NumberingBuilder& out, Small thread, const Fetch& fetch, Type type, ValueId buffer)
      : out_(out),
        thread_(thread),
        fetch_(fetch),
        from_(fetch.source),
        panels_(fetch.panels),
        size_(panels_.element_bytes),
        chunk_(panels_.chunk()),
        type_(type),
        buffer_(buffer) {}

  void run(const Target& target, const Source& source) {
    const auto by_elements = [&] { move_elements(); };
    if (!target.is_gpu() || !source.is_global) {
      by_elements();
      return;
    }
    const ValueId moves_chunks =
        both(equals(from_.place_stride, size_), source.is_aligned ? out_.boolean(true) : test_alignment());
    const ValueId is_full = both(equals(from_.lines, panels_.lines), equals(from_.length, panels_.length));
    if (!has_async_copies(target)) {
      either(both(moves_chunks, is_full), [&] { load_all(); }, by_elements);
      return;
    }
    const auto by_chunks = [&] { either(is_full, [&] { copy_all(); }, [&] { copy_edge(); }); };
    if (!panels_.is_plain() || fetch_.alignment < size_) {
      either(moves_chunks, by_chunks, by_elements);
      return;
    }
    const bool turns = out_.function().constant(from_.line_stride) == size_;
    either(moves_chunks, by_chunks, [&] {
      either(both(is_full, out_.boolean(turns)), [&] { copy_turned(); }, [&] { copy_elements(turns); });
    });
  }

 private:
  ValueId both(ValueId left, ValueId right) { return out_.binary(Op::And, left, right); }
  ValueId equals(ValueId value, std::int64_t number) {
    return out_.binary(Op::Eq, value, out_.integer(number));
  }
  ValueId advance(ValueId pointer, ValueId bytes) {
    return out_.value(Op::PtrAdd, Type::Ptr, {pointer, bytes});
  }
  ValueId times(ValueId count, ValueId stride) { return out_.binary(Op::Mul, count, stride); }

  ValueId test_alignment() {
    const ValueId start = out_.value(Op::Bitcast, Type::I64, {advance(from_.pointer, from_.offset)});
    return equals(both(out_.binary(Op::Or, start, from_.line_stride), out_.integer(kVectorBytes - 1)), 0);
  }

  void either(ValueId condition, const Action& if_true, const Action& if_false) {
    if (const std::optional<Word> truth = out_.function().constant(condition)) {
      (*truth != 0 ? if_true : if_false)();
      return;
    }
    const InstId branch = out_.open_if(condition);
    for (int arm = 0; arm < 2; ++arm) {
      out_.fill(out_.region_of(branch, arm), [&] {
        (arm == 0 ? if_true : if_false)();
        out_.break_to(branch);
      });
    }
  }

  /// Gives `move` the two addresses and the place of each of the thread's chunks.
  void for_own_chunks(const std::function<void(ValueId to, ValueId from, Small line, Small place)>& move) {
    const std::int64_t chunks = panels_.length / chunk_;
    const std::int64_t across = std::min(chunks & -chunks, fetch_.threads);
    const std::int64_t down = fetch_.threads / across;
    const Small line = thread_ / across;
    const Small place = thread_ % across * chunk_;
    ValueId from = advance(advance(from_.pointer, from_.offset),
                           out_.binary(Op::Add, times(line, from_.line_stride), place * size_));
    for (std::int64_t i = 0; i < panels_.lines; i += down) {
      const auto move_line = [&] {
        for (std::int64_t j = 0; j < panels_.length; j += across * chunk_) {
          const Split to = panels_.offset_of({line, i}, {place, j});
          move(advance(advance(buffer_, to.base * size_), out_.integer(to.offset * size_)),
               advance(from, out_.integer(j * size_)), line + i, place + j);
        }
      };
      either(i + down <= panels_.lines ? out_.boolean(true) : line < panels_.lines - i, move_line, [] {});
      from = advance(from, times(out_.integer(down), from_.line_stride));
    }
  }

  void load_all() {
    for_own_chunks([&](ValueId to, ValueId from, Small /*line*/, Small /*place*/) {
      const Access chunk{1, 0, kVectorBytes};
      const ValueId zero = out_.integer(0);
      const InstId load =
          out_.append({.op = Op::Load, .access = chunk, .operands = {from, zero}}, std::vector(4, Type::U32));
      Values operands = out_.function()[load].results;
      operands.insert(operands.begin(), {to, zero});
      out_.append({.op = Op::Store, .access = chunk, .operands = operands});
    });
  }

  void copy(ValueId to, ValueId from, ValueId bytes, std::int64_t width) {
    out_.effect(Op::Copy, {to, from, bytes, out_.integer(width)});
  }

  void copy_all() {
    for_own_chunks([&](ValueId to, ValueId from, Small /*line*/, Small /*place*/) {
      copy(to, from, out_.integer(kVectorBytes, Type::I32), kVectorBytes);
    });
  }

  void copy_edge() {
    for_own_chunks([&](ValueId to, ValueId from, Small line, Small place) {
      const Small left(out_, out_.hinted(Op::Sub, from_.length, place.at_most(from_.length), kSmallCount));
      const ValueId bytes = out_.convert(left.at_most(chunk_) * size_, Type::I32);
      copy(to, from, out_.select(line < from_.lines, bytes, out_.integer(0, Type::I32)), kVectorBytes);
    });
  }

  ValueId source_of(Small line, Small place) {
    return advance(advance(from_.pointer, from_.offset),
                   out_.binary(Op::Add, times(line, from_.line_stride), times(place, from_.place_stride)));
  }

  /// The lines that lanes take together where it is lines that are neighbours in the array. They then read
  /// whole sectors, and write to different banks.
  std::int64_t lines_of_lanes() const {
    return std::min({panels_.lines & -panels_.lines, kSectorBytes / size_, fetch_.threads});
  }

  void copy_turned() {
    const std::int64_t down = lines_of_lanes();
    const std::int64_t across = fetch_.threads / down;
    const Small line = thread_ % down;
    const Small place = thread_ / down;
    const ValueId to = advance(buffer_, panels_.offset_of({line}, {place}).base * size_);
    ValueId from = source_of(line, place);
    for (std::int64_t j = 0; j < panels_.length; j += across) {
      const auto copy_column = [&] {
        for (std::int64_t i = 0; i < panels_.lines; i += down) {
          copy(advance(to, out_.integer((i * panels_.pitch() + j) * size_)),
               advance(from, out_.integer(i * size_)), out_.integer(size_, Type::I32), size_);
        }
      };
      either(j + across <= panels_.length ? out_.boolean(true) : place < panels_.length - j, copy_column,
             [] {});
      from = advance(from, times(out_.integer(across), from_.place_stride));
    }
  }

  void copy_elements(bool turns) {
    const std::int64_t down = turns ? lines_of_lanes() : 1;
    const ValueId count = out_.integer(panels_.lines * panels_.length);
    out_.repeat(thread_, count, out_.integer(fetch_.threads), [&](ValueId counter) {
      const Small index(out_, counter);
      const Small line = index / (down * panels_.length) * down + index % down;
      const Small place = index / down % panels_.length;
      const ValueId is_inside = both(line < from_.lines, place < from_.length);
      copy(advance(buffer_, panels_.offset_of({line}, {place}).base * size_), source_of(line, place),
           out_.select(is_inside, out_.integer(size_, Type::I32), out_.integer(0, Type::I32)), size_);
    });
  }

  // Beyond the end of a line, its last element stands in, so that no load waits for a branch.
  void move_elements() {
    const std::int64_t chunks = panels_.length / chunk_;
    out_.repeat(
        thread_, out_.integer(panels_.lines * chunks), out_.integer(fetch_.threads), [&](ValueId index) {
          const Small line = Small(out_, index) / chunks;
          const Small first = Small(out_, index) % chunks * chunk_;
          const ValueId zero = out_.constant(type_, 0);
          const auto store = [&](const Values& elements) {
            const ValueId to = panels_.offset_of({line}, {first}).base;
            for (std::int64_t i = 0; i < chunk_; ++i) {
              out_.append({.op = Op::Store,
                           .hints = kSmallCount,
                           .access = {size_, i * size_, size_},
                           .operands = {buffer_, to, elements[i]}});
            }
          };
          const auto move = [&] {
            const ValueId start = out_.binary(Op::Add, from_.offset, times(line, from_.line_stride));
            const ValueId last = out_.hinted(Op::Sub, from_.length, out_.integer(1), kSmallCount);
            Values elements;
            for (std::int64_t i = 0; i < chunk_; ++i) {
              const ValueId at =
                  out_.binary(Op::Add, start, times((first + i).at_most(last), from_.place_stride));
              const ValueId element = out_.load(type_, from_.pointer, at, {1, 0, fetch_.alignment});
              elements.push_back(out_.select(first + i < from_.length, element, zero));
            }
            store(elements);
          };
          either(both(line < from_.lines, first < from_.length), move, [&] { store(Values(chunk_, zero)); });
        });
  }

  NumberingBuilder& out_;
  Small thread_;
  const Fetch& fetch_;
  const Matrix& from_;
  const Panels& panels_;
  std::int64_t size_;  ///< Of an element.
  std::int64_t chunk_;
  Type type_;
  ValueId buffer_;
};

}  // namespace

void emit_fetch(NumberingBuilder& out, const Target& target, Small thread, const Fetch& fetch,
                const Source& source, ValueId buffer) {
  Fetcher(out, thread, fetch, source.type, buffer).run(target, source);
}

}  // namespace cudapy::ir::tiles
