//! The parts of a training loop: optimizers, clipping, loss scaling and exchange between ranks.

mod clip;
mod entries;
mod fused;
mod lbfgs;
mod line_search;
mod optimizer;
mod options;
mod parameter;
mod ranks;
mod scaler;
mod state;

pub use clip::{clip_grad_norm_, clip_grad_value_};
pub use optimizer::Optimizer;
pub use options::OptimizerKind;
pub use ranks::{Collective, average_gradients, broadcast_parameters, withdraw_from_ranks};
pub use scaler::GradScaler;
