//! The training loop from safe Rust, on real libtorch.

use tensorx::{Autocast, DType, Device, Optimizer, OptimizerKind, Result, Tensor, checkpoint};

fn leaf(data: &[f64]) -> Result<Tensor> {
    Tensor::from_f64(data, &[data.len() as i64], Device::CPU)?.set_requires_grad(true)
}

#[test]
fn lbfgs_finds_rosenbrocks_minimum_across_resumes() -> Result<()> {
    let (x, y) = (leaf(&[-1.2])?, leaf(&[1.0])?);
    let new = || Optimizer::new(OptimizerKind::Lbfgs, &[&x, &y], &[("strong_wolfe", 1.0)]);
    let mut optimizer = new()?;
    for _ in 0..5 {
        optimizer.step_with(|| {
            optimizer.zero_grad(true)?;
            let valley = y.sub(&x.square()?)?.square()?.mul_scalar(100)?;
            let loss = valley.add(&x.sub_scalar(1)?.square()?)?;
            loss.backward()?;
            Ok(loss.item()?.to_f64())
        })?;
        let state = optimizer.state_dict()?;
        optimizer = new()?;
        optimizer.load_state_dict(state.entries())?;
    }
    assert!((x.to_f64_vec()?[0] - 1.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn a_hook_sees_the_gradient_of_a_checkpoint_once() -> Result<()> {
    let x = leaf(&[3.0])?;
    let hook = x.register_hook(|grad| grad.neg().map(Some))?;
    checkpoint(&[&x], false, |inputs| Ok(vec![inputs[0].square()?]))?[0].backward()?;
    hook.remove()?;
    x.mul_scalar(1)?.backward()?;
    assert_eq!(x.grad()?.unwrap().to_f64_vec()?, [-5.0]);
    Ok(())
}

#[test]
fn autocast_ends_with_its_guard() -> Result<()> {
    let a = Tensor::from_f32(&[2.0], &[1, 1], Device::CPU)?;
    let guard = Autocast::new(Device::CPU, DType::BF16)?;
    assert_eq!(a.matmul(&a)?.dtype(), DType::BF16);
    drop(guard);
    assert_eq!(a.matmul(&a)?.dtype(), DType::F32);
    Ok(())
}
