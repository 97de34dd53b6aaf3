// A backward pass that calls the graph's nodes itself. libtorch's engine saves and restores all of
// the thread's modes around each node, which costs more than a small node's own work.
#pragma once

#include <optional>

#include "assumed/graph.h"

namespace tensorx {

// Runs the same nodes as the engine would, in the same order and with the same checks. It gives the
// gradient of each of `inputs`, undefined if there is none. With no `inputs`, it adds to the
// gradient of every leaf. `seeds` may be empty, or hold an undefined tensor for a scalar output.
//
// It does nothing, and gives nothing, where the engine has more to do: for a hook, a custom
// function, a GPU, a part of the graph that `inputs` do not need, or an error to report.
std::optional<ag::variable_list> run_short_pass(const ag::variable_list& outputs,
                                                const ag::variable_list& seeds,
                                                const ag::variable_list& inputs, bool keeps_graph);

// Leaves all later passes to the engine. PyTorch can give a shared tensor a graph at any time, by
// writing to it. That graph may rely on the engine in ways that its nodes do not show: without the
// engine, `torch.utils.checkpoint` runs its function again for every tensor that it saved.
void note_shared_tensor();

}  // namespace tensorx
