//! Autograd from safe Rust, on real libtorch.

use tensorx::{DType, Device, ErrorKind, NoGrad, Result, RnnParams, Tensor, TensorError};

fn leaf(data: &[f64]) -> Result<Tensor> {
    Tensor::from_f64(data, &[data.len() as i64], Device::CPU)?.set_requires_grad(true)
}

#[test]
fn a_closures_gradient_matches_finite_differences() -> Result<()> {
    let kernel = |x: f64| x.sin() * x.exp();
    let point = [0.3, -1.2];
    let x = leaf(&point)?;
    let y = Tensor::custom_function(
        &[&x],
        || {
            Ok(vec![Tensor::from_vec(
                x.to_f64_vec()?.into_iter().map(kernel).collect(),
                &[2],
            )?])
        },
        |pass| {
            let slopes = pass.inputs[0]
                .to_f64_vec()?
                .into_iter()
                .map(|x| (x.sin() + x.cos()) * x.exp());
            Ok(vec![Some(
                Tensor::from_vec(slopes.collect(), &[2])?.mul(&pass.grad_outputs[0])?,
            )])
        },
    )?;
    y[0].tanh()?.sum()?.backward()?;
    for (x, gradient) in point.into_iter().zip(x.grad()?.unwrap().to_f64_vec()?) {
        let difference = (kernel(x + 1e-6).tanh() - kernel(x - 1e-6).tanh()) / 2e-6;
        assert!(
            (gradient - difference).abs() < 1e-8,
            "{gradient} against {difference}"
        );
    }
    Ok(())
}

#[test]
fn a_closures_own_error_or_panic_comes_out_of_the_pass() -> Result<()> {
    let x = leaf(&[1.0])?;
    let failing = Tensor::attach_backward(&[&x], &[&x], |_| {
        Err(TensorError::callback(std::fmt::Error))
    })?;
    let error = failing[0].backward().unwrap_err();
    assert!(error.into_source().unwrap().is::<std::fmt::Error>());

    let panicking = Tensor::attach_backward(&[&x], &[&x], |_| panic!("on purpose"))?;
    let error = panicking[0].backward().unwrap_err();
    assert_eq!(
        error.to_string(),
        "backward: a custom function panicked: on purpose"
    );
    Ok(())
}

#[test]
fn no_grad_nests_and_ends_with_its_guard() -> Result<()> {
    let x = leaf(&[1.0])?;
    {
        let _outer = NoGrad::new()?;
        drop(NoGrad::new()?);
        assert!(!x.exp()?.requires_grad()?);
    }
    let _accumulator = x.grad_accumulator()?;
    assert_eq!(x.exp()?.add(&x)?.autograd_node_count()?, 3);
    assert_eq!(
        x.exp()?.grad_accumulator().unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    Ok(())
}

#[test]
fn a_gru_with_zero_weights_halves_its_state_at_each_step() -> Result<()> {
    let zeros = |shape: &[i64]| Tensor::zeros(shape, DType::F32.into());
    let params = RnnParams::new(vec![
        zeros(&[3, 2])?,
        zeros(&[3, 1])?,
        zeros(&[3])?,
        zeros(&[3])?,
    ])?;
    let state = Tensor::full(&[1, 1, 1], 8, DType::F32.into())?;
    let (output, _) = zeros(&[3, 1, 2])?.gru(&state, &params, false, false, 0.0, false)?;
    assert_eq!(output.to_f32_vec()?, [4.0, 2.0, 1.0]);
    assert!(RnnParams::new(params[..3].to_vec()).is_err());
    Ok(())
}

#[test]
fn an_error_that_leaves_main_reads_as_its_message_and_kind() -> Result<()> {
    let error = leaf(&[1.0])?.detach()?.backward().unwrap_err();
    assert!(error.to_string().starts_with("backward: "));
    assert_eq!(format!("{error:?}"), format!("{error} (InvalidArgument)"));
    Ok(())
}
