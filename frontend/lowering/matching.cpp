#include "frontend/lowering/matching.h"

#include <algorithm>
#include <map>

#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/list_items.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/operators.h"
#include "frontend/lowering/statements.h"

namespace cudapy::lowering {
namespace {

using Captured = std::map<std::string_view, Object>;

/// Tests one pattern, with no branch, and collects what its names stand for if it matches.
class Matcher {
 public:
  explicit Matcher(Context& context) : context_(context) {}

  Atom matches(const ast::Pattern& pattern, const Object& subject) {
    const Visit at(context_, pattern.span);
    const bool looks_inside =
        pattern.is<ast::MatchSequence>() || pattern.is<ast::MatchClass>() || pattern.is<ast::MatchMapping>();
    if (subject.is(Kind::Choice) && looks_inside) {
      return matches_choice(pattern, subject);
    }
    return std::visit([&](const auto& node) { return test(node, subject); }, pattern.node);
  }

  void bind() const {
    for (const auto& [name, value] : captured_) {
      write_name(context_, name, value);
    }
  }

 private:
  using Attempt = std::function<Atom(Matcher&, std::size_t)>;

  /// Whether any of the attempts succeeds. The first that does gives the names their values.
  Atom any_of(std::size_t count, const Attempt& attempt) {
    Atom found = Atom::boolean(false);
    Captured chosen;
    for (std::size_t i = 0; i < count && !found.is(1); ++i) {
      Matcher inner(context_);
      const Atom matched = attempt(inner, i);
      if (matched.is(0)) {
        continue;
      }
      for (auto& [name, value] : inner.captured_) {
        std::optional<Object> either = found.is(0) ? value : select(context_, found, chosen[name], value);
        if (!either) {
          context_.fail("'{}' is {} or {} in this pattern; write a case for each", name,
                        type_name(chosen[name]), type_name(value));
        }
        chosen[name] = std::move(*either);
      }
      found = matched.is(1) ? matched : context_.code().either(found, matched);
    }
    captured_.merge(chosen);
    return found;
  }

  Atom matches_choice(const ast::Pattern& pattern, const Object& choice) {
    if (holds(choice, [](const Object& part) { return part.is(Kind::Record); })) {
      context_.fail("a pattern cannot look into an element of an array that may be None; test it with 'if'");
    }
    return any_of(choice.items.size(), [&](Matcher& inner, std::size_t i) {
      const Atom matched = inner.matches(pattern, choice.items[i]);
      return both(matched, [&] { return is_alternative(context_, choice, i); });
    });
  }

  Atom both(Atom first, const std::function<Atom()>& more) {
    const Atom second = first.is(0) ? first : more();
    return second.is(0) ? second : context_.code().both(first, second);
  }

  Atom test(const ast::MatchValue& node, const Object& subject) {
    const Object wanted = evaluate(context_, *node.value);
    return subject.is_tuple() && wanted.is(Kind::Number)
               ? Atom::boolean(false)
               : truth(context_, compare(context_, ast::CompareOperator::Eq, subject, wanted));
  }

  Atom test(const ast::MatchSingleton& node, const Object& subject) {
    const bool* wanted = node.value.as<bool>();
    if (wanted == nullptr) {
      return holds_none(context_, subject);
    }
    const Use is_wanted = [&](const Object& each) -> Object {
      const bool is_bool = each.is(Kind::Number) && each.type.is_bool();
      return is_bool ? Number::of(context_.code().equal(each.atoms.front(), Atom::boolean(*wanted)))
                     : Number::boolean(false);
    };
    return for_each_alternative(context_, subject, is_wanted).atoms.front();
  }

  Atom test(const ast::MatchSequence& node, const Object& subject) {
    if (is_stored_list(subject) || (subject.is(Kind::Array) && subject.layout().list.lists != 0)) {
      context_.fail(
          "a pattern cannot take apart a list whose length is not known at compile time; test len()");
    }
    if (!subject.is_tuple() && !is_list(subject)) {
      return Atom::boolean(false);
    }
    Objects items = is_list(subject) ? fixed_items(context_, subject).items : fields_of(context_, subject);
    const ast::Patterns& parts = node.patterns;
    const auto star = std::ranges::find_if(parts, &ast::Pattern::is<ast::MatchStar>);
    if (star != parts.end() && items.size() + 1 >= parts.size()) {
      const auto first = items.begin() + (star - parts.begin());
      const auto last = items.end() - (parts.end() - star - 1);
      Object rest = derived_list(context_, {first, last});
      items.insert(items.erase(first, last), std::move(rest));
    }
    Atom matched = Atom::boolean(items.size() == parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      matched = both(matched, [&] { return matches(*parts[i], items[i]); });
    }
    return matched;
  }

  Atom test(const ast::MatchMapping& node, const Object& subject) {
    if (!node.rest.empty()) {
      context_.fail("'**{}' is not supported in a kernel's patterns; name each key", node.rest);
    }
    Atom matched = Atom::boolean(subject.is(Kind::Dict));
    for (std::size_t i = 0; i < node.keys.size(); ++i) {
      const Object key = evaluate(context_, *node.keys[i]);
      matched = both(matched, [&] { return has_key(context_, subject, key); });
      matched = both(matched, [&] { return matches(*node.patterns[i], look_up(context_, subject, key)); });
    }
    return matched;
  }

  /// What the pattern at that position in `Class(...)` is matched with.
  Object positional_part(const Object& of_class, const Object& subject, std::size_t position) {
    if (of_class.host<value::Builtin>() != nullptr && position == 0) {
      return subject;
    }
    const Object names = get_attribute(context_, of_class, "__match_args__");
    if (position >= names.items.size() || names.items[position].host<std::string>() == nullptr) {
      context_.fail("{} takes {} patterns by position; name the fields", type_name(of_class),
                    names.items.size());
    }
    return get_attribute(context_, subject, *names.items[position].host<std::string>());
  }

  Atom test(const ast::MatchClass& node, const Object& subject) {
    const Object of_class = evaluate(context_, *node.cls);
    Atom matched = truth(context_, call_builtin(context_, "builtins.isinstance", {{subject, of_class}}));
    for (std::size_t i = 0; i < node.patterns.size(); ++i) {
      matched =
          both(matched, [&] { return matches(*node.patterns[i], positional_part(of_class, subject, i)); });
    }
    for (std::size_t i = 0; i < node.kwd_patterns.size(); ++i) {
      matched = both(matched, [&] {
        return matches(*node.kwd_patterns[i], get_attribute(context_, subject, node.kwd_attrs[i]));
      });
    }
    return matched;
  }

  Atom test(const ast::MatchStar& node, const Object& subject) { return capture(node.name, subject); }

  Atom test(const ast::MatchAs& node, const Object& subject) {
    capture(node.name, subject);
    return node.pattern != nullptr ? matches(*node.pattern, subject) : Atom::boolean(true);
  }

  Atom test(const ast::MatchOr& node, const Object& subject) {
    return any_of(node.patterns.size(),
                  [&](Matcher& inner, std::size_t i) { return inner.matches(*node.patterns[i], subject); });
  }

  Atom capture(std::string_view name, const Object& subject) {
    if (!name.empty()) {
      captured_[name] = subject;
    }
    return Atom::boolean(true);
  }

  Context& context_;
  Captured captured_;
};

bool assigns_names(const ast::Expr& expr) {
  return expr.is<ast::NamedExpr>() ||
         std::ranges::any_of(ast::children(expr).exprs,
                             [](const ast::Expr* child) { return assigns_names(*child); });
}

void run_cases(Context& context, std::span<const ast::MatchCase> cases, const Object& subject,
               LiveSlots live) {
  if (cases.empty()) {
    return;
  }
  const ast::MatchCase& first = cases.front();
  Matcher matcher(context);
  Atom matched = matcher.matches(*first.pattern, subject);
  if (first.guard != nullptr) {
    matched = and_then(context, matched, [&] {
      matcher.bind();
      return test(context, *first.guard);
    });
  }
  const Producer run_body = [&] {
    // After a guard too, so that the names have these types and no others.
    if (first.guard == nullptr || !assigns_names(*first.guard)) {
      matcher.bind();
    }
    run_block(context, first.body);
    return Object();
  };
  const Producer try_others = [&] {
    run_cases(context, cases.subspan(1), subject, live);
    return Object();
  };
  branch(context, matched, run_body, try_others, live);
}

}  // namespace

void run_match(Context& context, const ast::Match& node, LiveSlots live_after) {
  run_cases(context, node.cases, evaluate_or_none(context, *node.subject), live_after);
}

}  // namespace cudapy::lowering
