#include "frontend/file_module/forget.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace cudapy::file_module {
namespace {

/// Walks with a list of its own, since functions may name each other to any depth.
class Forgetter {
 public:
  Forgetter(int line, const GiveUp& failure) : line_(line), unknown_(unknown_value(line, failure)) {}

  void run(std::variant<const ast::Stmt*, const ast::Expr*> node, Scope& scope) {
    pending_.push_back({node, {&scope, true}, Use::Read});
    while (!pending_.empty()) {
      const Task task = pending_.back();
      pending_.pop_back();
      std::visit([&](const auto* held) { visit(*held, task.place, task.use); }, task.node);
    }
    spoil_escaped();
    for (const auto& [owner, name] : bound_) {
      owner->bind(name, unknown_);
    }
  }

 private:
  /// `Escape` hands the object to code that may change it.
  enum class Use : std::uint8_t { Read, Escape, Bind };

  struct Place {
    Scope* scope;
    bool binds;  ///< False inside a function, whose locals are its own.
  };

  struct Task {
    std::variant<const ast::Stmt*, const ast::Expr*> node;
    Place place;
    Use use;
  };

  void add(const ast::Expr* expr, Place place, Use use) {
    if (expr != nullptr) {
      pending_.push_back({expr, place, use});
    }
  }
  void add(const ast::Exprs& exprs, Place place, Use use) {
    for (const ast::Expr* expr : exprs) {
      add(expr, place, use);
    }
  }
  void add(const ast::Body& body, Place place) {
    for (const ast::Stmt* stmt : body) {
      pending_.push_back({stmt, place, Use::Read});
    }
  }

  void bind(const std::string& name, Place place) {
    if (place.binds && !name.empty()) {
      bound_.emplace_back(place.scope, name);
    }
  }

  void bind_imports(const std::vector<ast::Alias>& aliases, Place place) {
    for (const ast::Alias& alias : aliases) {
      bind(alias.asname.empty() ? alias.name.substr(0, alias.name.find('.')) : alias.asname, place);
    }
  }

  static ast::Exprs targets_of(const ast::Stmt& stmt) {
    if (const auto* assign = stmt.as<ast::Assign>()) {
      return assign->targets;
    }
    if (const auto* removal = stmt.as<ast::Delete>()) {
      return removal->targets;
    }
    ast::Exprs targets;
    if (const auto* with = stmt.as<ast::With>()) {
      for (const ast::WithItem& item : with->items) {
        targets.push_back(item.optional_vars);
      }
    }
    std::visit(
        [&](const auto& node) {
          if constexpr (requires { node.target; }) {
            targets.push_back(node.target);
          }
        },
        stmt.node);
    return targets;
  }

  void visit(const ast::Stmt& stmt, Place place, Use /*use*/) {
    Place inside = place;
    if (const auto* def = stmt.as<ast::FunctionDef>()) {
      bind(def->name, place);
      inside.binds = false;
    } else if (const auto* of_class = stmt.as<ast::ClassDef>()) {
      bind(of_class->name, place);
      inside.binds = false;
    } else if (const auto* import = stmt.as<ast::Import>()) {
      bind_imports(import->names, place);
    } else if (const auto* from = stmt.as<ast::ImportFrom>()) {
      bind_imports(from->names, place);
    } else if (const auto* alias = stmt.as<ast::TypeAlias>()) {
      add(alias->name, place, Use::Bind);
    } else if (const auto* global = stmt.as<ast::Global>()) {
      for (const std::string& name : global->names) {
        bind(name, {&place.scope->globals(), true});
      }
    } else if (const auto* nonlocal = stmt.as<ast::Nonlocal>()) {
      for (const std::string& name : nonlocal->names) {
        bind(name, {place.scope, true});
      }
    }
    const ast::Children children = ast::children(stmt);
    const bool only_reads = stmt.is<ast::If>() || stmt.is<ast::While>() || stmt.is<ast::Assert>();
    add(targets_of(stmt), place, Use::Bind);
    add(children.exprs, place, only_reads ? Use::Read : Use::Escape);
    add(children.stmts, inside);
    bind_captures(children.patterns, place);
  }

  void bind_captures(ast::Patterns patterns, Place place) {
    while (!patterns.empty()) {
      const ast::Pattern& pattern = *patterns.back();
      patterns.pop_back();
      if (const auto* capture = pattern.as<ast::MatchAs>()) {
        bind(capture->name, place);
      } else if (const auto* star = pattern.as<ast::MatchStar>()) {
        bind(star->name, place);
      }
      const ast::Patterns inner = ast::children(pattern).patterns;
      patterns.insert(patterns.end(), inner.begin(), inner.end());
    }
  }

  void visit(const ast::Expr& expr, Place place, Use use) {
    const auto* subscript = expr.as<ast::Subscript>();
    const auto* attribute = expr.as<ast::Attribute>();
    if (const auto* name = expr.as<ast::Name>()) {
      use == Use::Bind ? bind(name->id, place) : reach(place.scope->find(name->id), use);
    } else if (subscript != nullptr) {
      add(subscript->value, place, use_of_container(*subscript, place, use));
      add(subscript->slice, place, Use::Read);
    } else if (attribute != nullptr) {
      visit(*attribute, place, use);
    } else if (const auto* call = expr.as<ast::Call>()) {
      visit(*call, place, use);
    } else if (const auto* named = expr.as<ast::NamedExpr>()) {
      add(named->target, place, Use::Bind);
      add(named->value, place, Use::Escape);
    } else {
      const bool computes = expr.is<ast::BinOp>() || expr.is<ast::UnaryOp>() || expr.is<ast::Compare>() ||
                            expr.is<ast::FormattedValue>();
      add(ast::children(expr).exprs, place, computes ? Use::Read : use);
    }
  }

  /// An element that is a number can escape and leave its container as it is.
  static Use use_of_container(const ast::Subscript& subscript, Place place, Use use) {
    const auto* name = subscript.value->as<ast::Name>();
    const Object* object = name != nullptr ? place.scope->find(name->id) : nullptr;
    const Sequence* sequence = object != nullptr ? as_shared<Sequence>(*object) : nullptr;
    if (use != Use::Escape || sequence == nullptr || subscript.slice->is<ast::Slice>()) {
      return use == Use::Bind ? Use::Escape : use;
    }
    const auto* indices = subscript.slice->as<ast::Tuple>();
    const bool picks_number =
        sequence->kind == Sequence::Kind::Array
            ? sequence->shape().size() == (indices != nullptr ? indices->elts.size() : 1) &&
                  (indices == nullptr || std::ranges::none_of(indices->elts, &ast::Expr::is<ast::Slice>))
            : std::ranges::none_of(sequence->items, as_shared<Sequence>);
    return picks_number ? Use::Read : Use::Escape;
  }

  void visit(const ast::Attribute& attribute, Place place, Use use) {
    const auto* name = attribute.value->as<ast::Name>();
    const Object* owner = name != nullptr ? place.scope->find(name->id) : nullptr;
    const ClassObject* of_class = owner != nullptr ? as_shared<ClassObject>(*owner) : nullptr;
    Scope* members = of_class != nullptr ? of_class->members
                     : owner != nullptr  ? as_shared<Scope>(*owner)
                                         : nullptr;
    if (members != nullptr) {
      use == Use::Bind ? bind(attribute.attr, {members, true}) : reach(members->find(attribute.attr), use);
      return;
    }
    const std::set<std::string_view> harmless = {"shape", "size", "ndim", "dtype", "astype", "copy",
                                                 "sum",   "min",  "max",  "mean",  "tolist"};
    add(attribute.value, place,
        use == Use::Read || harmless.contains(attribute.attr) ? Use::Read : Use::Escape);
  }

  /// Whether it is a function of a library that neither changes nor keeps its positional arguments.
  static bool only_reads(const ast::Expr& callee, Place place) {
    const std::set<std::string_view> readers = {
        "len", "print", "range",     "int",       "float",      "abs",   "min",      "max",
        "sum", "round", "to_device", "CudaArray", "array_like", "array", "allclose", "array_equal"};
    const auto* attribute = callee.as<ast::Attribute>();
    const auto* name = callee.as<ast::Name>();
    const Object* bound = name != nullptr ? place.scope->find(name->id) : nullptr;
    if (bound != nullptr && as<Library>(*bound) == nullptr) {
      return as<Type>(*bound) != nullptr;
    }
    return readers.contains(attribute != nullptr ? attribute->attr : name != nullptr ? name->id : "");
  }

  void visit(const ast::Call& call, Place place, Use /*use*/) {
    add(call.func, place, Use::Escape);
    add(call.args, place, only_reads(*call.func, place) ? Use::Read : Use::Escape);
    for (const ast::Keyword& keyword : call.keywords) {
      add(keyword.value, place, Use::Escape);
    }
  }

  /// A function that is named may be called. A kernel cannot change what it captures.
  void reach(const Object* object, Use use) {
    if (object == nullptr) {
      return;
    }
    const FunctionObject* function = as_shared<FunctionObject>(*object);
    if (function != nullptr && !function->options && called_.insert(function).second) {
      if (function->def != nullptr) {
        add(function->def->body, {function->closure, false});
      } else {
        add(function->lambda->body, {function->closure, false}, Use::Escape);
      }
    }
    if (Sequence* sequence = as_shared<Sequence>(*object); sequence != nullptr && use == Use::Escape) {
      escaped_.push_back(sequence);
    }
  }

  void spoil_escaped() {
    std::set<const Sequence*> seen;
    while (!escaped_.empty()) {
      Sequence* sequence = escaped_.back();
      escaped_.pop_back();
      if (sequence == nullptr || sequence->spoiled_at != 0 || !seen.insert(sequence).second) {
        continue;
      }
      sequence->spoiled_at = sequence->is_mutable() ? line_ : 0;
      for (const Object& item : sequence->items) {
        escaped_.push_back(as_shared<Sequence>(item));
      }
    }
  }

  int line_;
  value::Opaque unknown_;
  std::vector<Task> pending_;
  std::vector<Sequence*> escaped_;
  std::vector<std::pair<Scope*, std::string>> bound_;
  std::set<const FunctionObject*> called_;
};

}  // namespace

value::Opaque unknown_value(int line, const GiveUp& failure) {
  return {fmt::format("a value known only by running line {} ({})", line, failure.reason)};
}

void forget(const ast::Stmt& stmt, Scope& scope, const GiveUp& failure) {
  Forgetter(stmt.span.line, failure).run(&stmt, scope);
}

void forget(const ast::Expr& expr, Scope& scope, const GiveUp& failure) {
  Forgetter(expr.span.line, failure).run(&expr, scope);
}

}  // namespace cudapy::file_module
