//! What a compiled model's source shows of its writes to its inputs.

use super::cpp_text::items;

/// The inputs that the wrapper passes to a CPU kernel through a pointer that is not `const`.
pub(super) fn written_inputs(source: &str, count: usize) -> Vec<usize> {
    let is_written = |index: &usize| {
        let Some((before, body)) = source.split_once(&format!(" = std::move(inputs[{index}]);"))
        else {
            return false;
        };
        let name = before.rsplit(' ').next().unwrap_or_default();
        let cast_before = |(at, _)| body[..at].rsplit('(').next().unwrap_or_default();
        body.match_indices(&format!("*)({name}.data_ptr())"))
            .map(cast_before)
            .any(|cast: &str| !cast.starts_with("const "))
    };
    (0..count).filter(is_written).collect()
}

/// False only if the code for a GPU writes to none of its inputs.
///
/// The source quotes each Triton kernel with the parameters that it mutates, among which `in_out_ptr`
/// is a buffer that is used again. An operator writes in place if its name ends in `_`.
pub(super) fn may_write_on_gpu(source: &str) -> bool {
    let lists = Vec::from_iter(source.split("'mutated_arg_names': [").skip(1));
    let is_input = |name: &str| !name.starts_with("'in_out_ptr") && !name.starts_with("'ws_ptr");
    let mutates = |rest: &&str| items(rest.split(']').next().unwrap_or_default()).any(is_input);
    let writes_in_place = |call: &str| {
        let name = call
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next();
        let name = name.unwrap_or_default();
        let parts = ["index_put", "scatter", "proxy_executor", "call_dispatcher"];
        // An overload's name follows, as in `add__Tensor`. One such as `cuda__addmm` is private.
        let name = name.trim_start_matches("cuda_").trim_start_matches("cpu_");
        name.ends_with('_') || name.contains("__") || parts.iter().any(|part| name.contains(part))
    };
    let has_unquoted_kernels = source.matches("= loadKernel(").count() > lists.len();
    has_unquoted_kernels
        || lists.iter().any(mutates)
        || source.split("aoti_torch_").skip(1).any(writes_in_place)
}
