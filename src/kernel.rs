//! Operators whose kernels are the caller's.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use smallvec::SmallVec;
use tensorx::{
    KernelArgs, KernelOrder, OperatorDefinition, Result, ShapeArg, Tensor, Value,
    keep_library_loaded,
};

use crate::cuda::streams::tx_stream;
use crate::inputs::{bad_argument, non_null, sized, string};
use crate::status::{from_callback, guard, tx_status};
use crate::types::{Context, TX_MAX_RANK, tx_deleter};
use crate::value::{
    TX_KIND_INTS, TX_KIND_TENSOR, tx_value, tx_value_none, tx_value_scalar, tx_value_string,
};

/// A kernel's inputs come as they are, with any strides. Its outputs are row-major.
pub const TX_ORDER_ANY: i32 = 0;
/// All of a kernel's tensors are row-major with no gaps. An input that is not is copied.
pub const TX_ORDER_ROW_MAJOR: i32 = 1;
/// All of a kernel's tensors are column-major with no gaps. An input that is not is copied.
pub const TX_ORDER_COLUMN_MAJOR: i32 = 2;

/// A kernel. It borrows `values`: the schema's arguments, whose tensors are read-only, and then the
/// outputs, of which it must write every element. A backward kernel gets the arguments, the gradient
/// of each result, and then one gradient to fill for each floating or complex tensor argument.
///
/// Beside a tensor's handle, `pointer` is its first element, `count` is its number of elements, and
/// `dtype` and `device` are its own. A kernel may run on any thread, and on several at once. To fail,
/// return the status of a tensorx function that failed, or `tx_callback_error`.
pub type tx_kernel_fn = Option<
    unsafe extern "C" fn(context: *mut c_void, values: *const tx_value, count: usize) -> tx_status,
>;

/// Checks the arguments, and puts the shape of the result at `index` in `buffer` and its number of
/// dimensions in `count`. Each tensor comes as its shape: a value of `TX_KIND_INTS`, whose `dtype`
/// is the tensor's. It fails as a kernel does.
pub type tx_shape_fn = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        args: *const tx_value,
        args_count: usize,
        index: usize,
        buffer: *mut i64,
        capacity: usize,
        count: *mut usize,
    ) -> tx_status,
>;

/// What `tx_define_operator` takes. Zero it first. It needs a schema, a kernel, and `shapes` or
/// `shape_fn`.
#[repr(C)]
pub struct tx_operator_definition {
    /// `sizeof(tx_operator_definition)`.
    pub size: usize,
    /// In PyTorch's syntax, such as "lab::step(Tensor u, Tensor k, float dt) -> Tensor".
    pub schema: *const c_char,
    /// The whole shapes of the tensor arguments and of the results, such as "(n,m),(m)->(n)". A
    /// number is a fixed size, and a leading "..." is the same dimensions wherever it appears.
    pub shapes: *const c_char,
    /// For shapes that a signature cannot state.
    pub shape_fn: tx_shape_fn,
    /// The dtype of every tensor, such as "float64", or of each, such as "*,int64->*". A "*" is any
    /// dtype for an argument, and the first tensor's for a result. NULL is "*".
    pub dtypes: *const c_char,
    /// The device of each result, such as "*,cpu". A "*" is the arguments' device.
    pub result_devices: *const c_char,
    /// For tensors on the CPU.
    pub kernel: tx_kernel_fn,
    /// Its backward pass.
    pub backward: tx_kernel_fn,
    /// For CUDA tensors. It queues its work on `tx_kernel_stream()`.
    pub cuda_kernel: tx_kernel_fn,
    /// Its backward pass.
    pub cuda_backward: tx_kernel_fn,
    /// In place of backward kernels: an operator that is already defined, takes the arguments and
    /// the results' gradients, and gives the arguments' gradients. Its own backward gives the second
    /// derivative.
    pub backward_operator: *const c_char,
    /// One of the `TX_ORDER_` values.
    pub order: i32,
    /// Not 0 if a kernel may keep a handle on one of its tensors after it returns. XLA's memory
    /// cannot be kept alive, so under JAX a CPU kernel then works on copies. A CUDA kernel gets no
    /// copies, and must keep nothing under JAX.
    pub keeps_tensors: i32,
}

impl Default for tx_operator_definition {
    fn default() -> Self {
        // SAFETY: every field is a number or a pointer that may be null.
        unsafe { std::mem::zeroed() }
    }
}

/// Makes C strings, and keeps them.
#[derive(Default)]
struct Strings(Vec<CString>);

impl Strings {
    fn value(&mut self, text: &str) -> Result<tx_value> {
        let text = CString::new(text).map_err(|_| bad_argument("string", "holds a NUL"))?;
        self.0.push(text);
        Ok(tx_value_string(self.0[self.0.len() - 1].as_ptr()))
    }
}

fn lent(tensor: &Tensor) -> Result<tx_value> {
    Ok(tx_value {
        // SAFETY: a `Tensor` is the pointer that `into_raw` gives.
        tensor: unsafe { *std::ptr::from_ref(tensor).cast() },
        dtype: tensor.dtype().into(),
        device: tensor.device().into(),
        ..tx_value::pointing(TX_KIND_TENSOR, tensor.data_ptr()?, tensor.numel() as usize)
    })
}

/// `kernel` and `context` must go together.
unsafe fn kernel_of(
    kernel: tx_kernel_fn,
    context: &Arc<Context>,
) -> Option<impl Fn(KernelArgs<'_>) -> Result<()> + use<>> {
    let (kernel, context) = (kernel?, context.clone());
    keep_library_loaded(kernel as *const c_void);
    Some(move |args: KernelArgs<'_>| {
        let (mut values, mut strings) = (SmallVec::<[tx_value; 8]>::new(), Strings::default());
        for value in args.values() {
            values.push(match value {
                Value::Tensor(tensor) => lent(tensor)?,
                Value::Scalar(number) => tx_value_scalar((*number).into()),
                other => strings.value(other.as_str().unwrap_or_default())?,
            });
        }
        // SAFETY: the caller's promise, and the values outlive the call.
        from_callback(|| unsafe { kernel(context.pointer(), values.as_ptr(), values.len()) })
    })
}

/// `shape` and `context` must go together.
unsafe fn shape_fn_of(
    shape: tx_shape_fn,
    context: &Arc<Context>,
) -> Option<impl Fn(&[ShapeArg<'_>], usize) -> Result<Vec<i64>> + use<>> {
    let (shape, context) = (shape?, context.clone());
    keep_library_loaded(shape as *const c_void);
    Some(move |args: &[ShapeArg<'_>], index: usize| {
        let mut strings = Strings::default();
        let values = args.iter().map(|arg| match *arg {
            ShapeArg::Tensor(shape, dtype) => Ok(tx_value {
                dtype: dtype.into(),
                ..tx_value::pointing(TX_KIND_INTS, shape.as_ptr(), shape.len())
            }),
            ShapeArg::Scalar(number) => Ok(tx_value_scalar(number.into())),
            ShapeArg::Str(text) => strings.value(text),
            _ => Ok(tx_value_none()),
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let (mut extents, mut count) = ([0; TX_MAX_RANK], 0);
        // SAFETY: the caller's promise, and the arrays have these lengths.
        from_callback(|| unsafe {
            shape(
                context.pointer(),
                values.as_ptr(),
                values.len(),
                index,
                extents.as_mut_ptr(),
                TX_MAX_RANK,
                &mut count,
            )
        })?;
        let extents = extents.get(..count).map(<[i64]>::to_vec);
        extents.ok_or_else(|| bad_argument("shape_fn", format_args!("gave {count} dimensions")))
    })
}

unsafe fn definition_of(
    given: &tx_operator_definition,
    context: &Arc<Context>,
) -> Result<OperatorDefinition> {
    type Setter = fn(OperatorDefinition, &str) -> OperatorDefinition;
    let texts: [(_, _, Setter); 4] = [
        (given.shapes, "shapes", OperatorDefinition::shapes),
        (given.dtypes, "dtypes", OperatorDefinition::dtypes),
        (
            given.result_devices,
            "result_devices",
            OperatorDefinition::result_devices,
        ),
        (
            given.backward_operator,
            "backward_operator",
            OperatorDefinition::backward_operator,
        ),
    ];
    let order = match given.order {
        TX_ORDER_ANY => KernelOrder::Any,
        TX_ORDER_ROW_MAJOR => KernelOrder::RowMajor,
        TX_ORDER_COLUMN_MAJOR => KernelOrder::ColumnMajor,
        other => return Err(bad_argument("order", format_args!("cannot be {other}"))),
    };
    // SAFETY: the header's pointer conventions, and the contract of each field.
    unsafe {
        let mut definition = OperatorDefinition::new(string(given.schema, "schema")?).order(order);
        for (text, name, set) in texts.into_iter().filter(|text| !text.0.is_null()) {
            definition = set(definition, string(text, name)?);
        }
        if let Some(shape) = shape_fn_of(given.shape_fn, context) {
            definition = definition.shape_fn(shape);
        }
        if let Some(kernel) = kernel_of(given.kernel, context) {
            definition = definition.kernel(kernel);
        }
        if let Some(kernel) = kernel_of(given.backward, context) {
            definition = definition.backward(kernel);
        }
        if let Some(kernel) = kernel_of(given.cuda_kernel, context) {
            definition = definition.cuda_kernel(kernel);
        }
        if let Some(kernel) = kernel_of(given.cuda_backward, context) {
            definition = definition.cuda_backward(kernel);
        }
        if given.keeps_tensors == 0 {
            definition = definition.keeps_no_tensor();
        }
        Ok(definition)
    }
}

/// Defines an operator for `tx_call`, for exported programs, and for PyTorch and JAX in this
/// process. It needs no libtorch, and copies the strings.
///
/// It takes over `context`, which each callback gets. A definition lasts as long as the process, so
/// the deleter runs only if this fails, and the library that holds a callback is never unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_define_operator(
    definition: *const tx_operator_definition,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("define_operator", || unsafe {
        let context = Arc::new(Context::new(context, deleter_or_null));
        non_null(definition, "definition")?;
        definition_of(&sized(definition, "definition")?, &context)?.define()
    })
}

/// The stream on which the CUDA kernel that is running on this thread must queue its work: the
/// current one of tensorx and PyTorch, or XLA's. Elsewhere it is `TX_STREAM_LEGACY`.
#[unsafe(no_mangle)]
pub extern "C" fn tx_kernel_stream() -> tx_stream {
    tensorx::kernel_stream().as_raw()
}
