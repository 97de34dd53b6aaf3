//! Calls to libtorch's operators. Every rule about a call has its one home here, whether the call
//! is typed or by name.

mod ahead;
mod bind;
mod catalog;
mod guards;
mod invoke;
mod lower;
mod operator;
mod policy;
mod readers;
mod site;
mod value;
mod writes;

pub use catalog::{load_library, operator_names};
pub use operator::Operator;
pub(crate) use policy::check_policies;
pub(crate) use site::Site;
pub(crate) use value::tensor_list;
pub use value::{Arg, Layout, MemoryFormat, Value};
pub(crate) use writes::{check_distinct, check_writable, overlapping};

use crate::Result;

/// Calls any operator in libtorch's dispatcher by name, such as `"aten::add.Tensor"`.
///
/// ```
/// use tensorx::{Device, Tensor};
///
/// let a = Tensor::from_i64(&[1, 2], &[2], Device::CPU)?;
/// // SAFETY: `add` checks its arguments.
/// let mut results = unsafe {
///     tensorx::call("aten::add.Tensor", &[(&a).into(), (&a).into()], &[("alpha", 10.into())])?
/// };
/// assert_eq!(results.remove(0).into_tensor().unwrap().to_i64_vec()?, [11, 22]);
/// # Ok::<(), tensorx::TensorError>(())
/// ```
///
/// # Safety
/// As for [`Operator::call`].
pub unsafe fn call(
    name: &str,
    args: &[Arg<'_>],
    keywords: &[(&str, Arg<'_>)],
) -> Result<Vec<Value>> {
    // SAFETY: the caller's promise.
    unsafe { Operator::find(name)?.call(args, keywords) }
}
