//! What a user says about an operator.

use std::fmt;

use super::{KernelArgs, ShapeArg, registry};
use crate::Result;

pub(super) type KernelFn = Box<dyn Fn(KernelArgs<'_>) -> Result<()> + Send + Sync>;
pub(super) type ShapeFn = Box<dyn Fn(&[ShapeArg<'_>], usize) -> Result<Vec<i64>> + Send + Sync>;

/// How the elements of a kernel's tensors lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelOrder {
    /// Inputs come as they are, with any strides. Outputs are row-major.
    #[default]
    Any,
    /// All are row-major with no gaps. An input that is not is copied.
    RowMajor,
    /// All are column-major with no gaps. An input that is not is copied.
    ColumnMajor,
}

/// One pass's kernel for each type of device.
#[derive(Default)]
pub(super) struct Kernels {
    pub cpu: Option<KernelFn>,
    pub cuda: Option<KernelFn>,
}

impl Kernels {
    pub fn is_empty(&self) -> bool {
        self.cpu.is_none() && self.cuda.is_none()
    }
}

/// An operator of your own, for [`call`](crate::call), for exported programs and for a PyTorch in
/// the process. Defining it needs no libtorch.
///
/// ```
/// use tensorx::{Device, OperatorDefinition, Tensor};
///
/// OperatorDefinition::new("lab::scale(Tensor x, float factor) -> Tensor")
///     .shapes("(n)->(n)")
///     .kernel(|args| args.tensor(2)?.copy_(&args.tensor(0)?.mul_scalar(args.float(1)?)?))
///     .backward(|args| args.tensor(3)?.copy_(&args.tensor(2)?.mul_scalar(args.float(1)?)?))
///     .define()?;
///
/// let x = Tensor::from_f64(&[1.0, 2.0], &[2], Device::CPU)?.set_requires_grad(true)?;
/// // SAFETY: a defined operator checks its arguments.
/// let mut y = unsafe { tensorx::call("lab::scale", &[(&x).into(), 3.0.into()], &[])? };
/// y.remove(0).into_tensor().unwrap().sum()?.backward()?;
/// assert_eq!(x.grad()?.unwrap().to_f64_vec()?, [3.0, 3.0]);
/// # Ok::<(), tensorx::TensorError>(())
/// ```
#[derive(Default)]
#[must_use = "nothing is defined until `define` is called"]
pub struct OperatorDefinition {
    pub(super) schema: String,
    pub(super) signature: Option<String>,
    pub(super) shape_fn: Option<ShapeFn>,
    pub(super) dtypes: Option<String>,
    pub(super) result_devices: Option<String>,
    pub(super) order: KernelOrder,
    pub(super) forward: Kernels,
    pub(super) backward: Kernels,
    pub(super) backward_operator: Option<String>,
    pub(super) keeps_no_tensor: bool,
}

impl OperatorDefinition {
    /// Starts from a schema in PyTorch's syntax. Its arguments are tensors, numbers, bools and
    /// strings, and its results are tensors.
    pub fn new(schema: &str) -> Self {
        Self {
            schema: schema.into(),
            ..Self::default()
        }
    }

    /// The whole shapes of the tensor arguments and of the results, such as `(n,m),(m)->(n)`. A
    /// number is a fixed size, and a leading `...` is the same dimensions wherever it appears.
    pub fn shapes(mut self, signature: &str) -> Self {
        self.signature = Some(signature.into());
        self
    }

    /// For shapes that a signature cannot state: `shape(arguments, index)` checks the arguments and
    /// gives the shape of that result.
    pub fn shape_fn(
        mut self,
        shape: impl Fn(&[ShapeArg<'_>], usize) -> Result<Vec<i64>> + Send + Sync + 'static,
    ) -> Self {
        self.shape_fn = Some(Box::new(shape));
        self
    }

    /// The dtype of every tensor, such as `float64`, or of each, such as `*,int64->*`. A `*` is any
    /// dtype for an argument, and the first tensor's for a result.
    pub fn dtypes(mut self, dtypes: &str) -> Self {
        self.dtypes = Some(dtypes.into());
        self
    }

    /// The device of each result, such as `*,cpu`. A `*` is the arguments' device.
    pub fn result_devices(mut self, devices: &str) -> Self {
        self.result_devices = Some(devices.into());
        self
    }

    /// The layout that the kernels need.
    pub fn order(mut self, order: KernelOrder) -> Self {
        self.order = order;
        self
    }

    /// The CPU's kernel. It gets the arguments, whose tensors are read-only, and then the outputs,
    /// of which it must write every element. It may run on any thread, and on several at once.
    pub fn kernel(
        mut self,
        kernel: impl Fn(KernelArgs<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.forward.cpu = Some(Box::new(kernel));
        self
    }

    /// The kernel for CUDA tensors. It queues its work on [`kernel_stream`](crate::kernel_stream).
    /// Under JAX its tensors are on XLA's memory, so it must not use one after it has returned.
    pub fn cuda_kernel(
        mut self,
        kernel: impl Fn(KernelArgs<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.forward.cuda = Some(Box::new(kernel));
        self
    }

    /// The CPU's backward kernel. It gets the arguments, the gradient of each result, and then one
    /// gradient to fill for each floating or complex tensor argument.
    pub fn backward(
        mut self,
        kernel: impl Fn(KernelArgs<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.backward.cpu = Some(Box::new(kernel));
        self
    }

    /// The backward kernel for CUDA tensors.
    pub fn cuda_backward(
        mut self,
        kernel: impl Fn(KernelArgs<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.backward.cuda = Some(Box::new(kernel));
        self
    }

    /// In place of backward kernels: an operator that is already defined, takes the arguments and
    /// the results' gradients, and gives the arguments' gradients. Its own backward gives the second
    /// derivative.
    pub fn backward_operator(mut self, name: &str) -> Self {
        self.backward_operator = Some(name.into());
        self
    }

    /// Under JAX, lets the CPU's kernels work on XLA's own memory. By default they get copies,
    /// because that memory cannot be kept alive.
    ///
    /// # Safety
    /// No kernel may use one of its tensors, or a view of one, after it has returned.
    pub unsafe fn keeps_no_tensor(mut self) -> Self {
        self.keeps_no_tensor = true;
        self
    }

    /// Checks the definition, and keeps it for as long as the process lives.
    pub fn define(self) -> Result<()> {
        registry::define(self).map_err(|error| error.within("define_operator"))
    }
}

impl fmt::Debug for OperatorDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("OperatorDefinition").field(&self.schema)).finish()
    }
}
