#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Puts off each check on floats, such as that of `int(x)`, as far as the next store, branch or other check,
/// and tests those that meet there with one branch. The assembler moves no load above a branch, so a thread
/// would otherwise wait for memory once for each coordinate of a point.
///
/// No proof rests on a float. But without bounds checks a program may, so do not run it then.
void join_checks(Module& module);

}  // namespace cudapy::ir
