//! Defined operators from Rust, on real libtorch.

use tensorx::{Device, ErrorKind, OperatorDefinition, Result, Scalar, ShapeArg, Tensor, Value};

fn call(name: &str, x: &Tensor) -> Result<Tensor> {
    // SAFETY: a defined operator checks its arguments.
    let results = unsafe { tensorx::call(name, &[x.into()], &[])? };
    Ok(results.into_iter().find_map(Value::into_tensor).unwrap())
}

#[test]
fn a_kernel_with_a_function_of_shapes_has_its_gradient() -> Result<()> {
    OperatorDefinition::new("rust::steps(Tensor x, int lag=1) -> Tensor")
        .shape_fn(|args, _| match args[0] {
            ShapeArg::Tensor(shape, _) => Ok(vec![shape[0] - 1]),
            _ => unreachable!(),
        })
        .kernel(|args| {
            let (x, lag) = (args.tensor(0)?.to_f64_vec()?, args.int(1)? as usize);
            let steps: Vec<_> = x.windows(2).map(|pair| pair[lag] - pair[0]).collect();
            args.tensor(2)?.copy_from_slice(&steps)
        })
        .backward(|args| {
            let dy = [&[0.0], &args.tensor(2)?.to_f64_vec()?[..], &[0.0]].concat();
            let dx: Vec<_> = dy.windows(2).map(|pair| pair[0] - pair[1]).collect();
            args.tensor(3)?.copy_from_slice(&dx)
        })
        .define()?;
    let x = Tensor::from_f64(&[1.0, 4.0, 9.0], &[3], Device::CPU)?.set_requires_grad(true)?;
    let y = call("rust::steps", &x)?;
    y.sum()?.backward()?;
    assert_eq!(y.to_f64_vec()?, [3.0, 5.0]);
    assert_eq!(x.grad()?.unwrap().to_f64_vec()?, [-1.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn a_panic_comes_out_as_an_error() -> Result<()> {
    OperatorDefinition::new("rust::panics(Tensor x) -> Tensor")
        .shapes("()->()")
        .kernel(|_| panic!("on purpose"))
        .define()?;
    let error = call("rust::panics", &Tensor::from_f64(&[1.0], &[], Device::CPU)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Callback);
    assert_eq!(error.to_string(), "rust::panics: it panicked: on purpose");
    Ok(())
}

#[test]
fn a_kernel_cannot_lose_the_imaginary_part_of_a_number() -> Result<()> {
    OperatorDefinition::new("rust::filled(Tensor x, Scalar value) -> Tensor")
        .shapes("()->()")
        .kernel(|args| args.tensor(2)?.fill_(args.float(1)?))
        .define()?;
    let x = Tensor::from_f64(&[0.0], &[], Device::CPU)?;
    let args = [(&x).into(), Scalar::Complex(1.0, 2.0).into()];
    // SAFETY: a defined operator checks its arguments.
    let error = unsafe { tensorx::call("rust::filled", &args, &[]) }.unwrap_err();
    assert_eq!(
        error.to_string(),
        "rust::filled: the kernel's value 1 is not a real number"
    );
    Ok(())
}
