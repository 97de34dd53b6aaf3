//! Programs and weights from Rust. The files are those of `tests/models/feature_models.py`.

use std::path::PathBuf;

use tensorx::{Device, ErrorKind, Program, ProgramKind, Result, Tensor, Value, Weights};

fn archive(name: &str) -> PathBuf {
    let folder = std::env::var_os("TENSORX_NEWEST_ARCHIVES").expect("make test-rust sets it");
    PathBuf::from(folder).join(name)
}

fn load(path: PathBuf) -> Result<Program> {
    // SAFETY: the project's own script exported it.
    unsafe { Program::load(path, None, Device::CPU) }
}

fn filled(value: f32, shape: &[i64]) -> Result<Tensor> {
    Tensor::from_vec(vec![value; shape.iter().product::<i64>() as usize], shape)
}

#[test]
fn a_program_takes_and_gives_nested_values() -> Result<()> {
    let program = load(archive("nested.pt2"))?;
    let (row, x) = (filled(1.0, &[4])?, filled(1.0, &[2, 4])?);
    program.load_state_dict(&[
        ("layer.weight", &filled(1.0, &[4, 4])?),
        ("layer.bias", &row),
    ])?;
    let pair = vec![
        filled(0.5, &[2, 1])?.into(),
        Value::List(vec![(&row).into()]),
    ];
    let extra = Value::Dict(vec![
        ("a".into(), filled(3.0, &[])?.into()),
        ("b".into(), Value::Dict(vec![(7.into(), row.into())])),
    ]);
    let keywords = [
        ("extra", extra),
        ("mode", "fast".into()),
        ("absent", Value::None),
    ];
    let result = program.call(&[x.into(), Value::Tuple(pair), 3.into()], &keywords)?;
    let y = result.get("y").cloned().and_then(Value::into_tensor);
    assert_eq!(y.unwrap().to_f64_vec()?, [5.0 * 3.0 + 0.5 + 3.0 - 1.0; 8]);
    assert_eq!(program.kind(), ProgramKind::Exported);
    assert_eq!(program.inputs()[0].dims.as_ref().unwrap()[0].max, Some(100));
    let refusal = program.call(&[], &keywords).unwrap_err();
    assert!(refusal.to_string().contains("input `x` is missing"));
    Ok(())
}

#[test]
fn a_gradient_matches_finite_differences_on_several_threads() -> Result<()> {
    let program = load(archive("potential.pt2"))?;
    let check = |at: f32| -> Result<()> {
        let energy = |at| program.run(&[filled(at, &[1, 4])?])?[0].to_f64_vec();
        let slope = (energy(at + 0.01)?[0] - energy(at - 0.01)?[0]) / 0.02;
        let x = filled(at, &[1, 4])?.set_requires_grad(true)?;
        program.forward(&[&x])?[0].backward()?;
        let gradient: f64 = x.grad()?.unwrap().to_f64_vec()?.iter().sum();
        assert!(
            (gradient - slope).abs() < 1e-3,
            "{gradient} against {slope}"
        );
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [-1.0, 0.3, 2.0].map(|at| scope.spawn(move || check(at)));
        threads.into_iter().try_for_each(|it| it.join().unwrap())
    })
}

#[test]
fn new_weights_are_saved() -> Result<()> {
    let (program, folder) = (load(archive("tied.pt2"))?, tempfile::tempdir().unwrap());
    program
        .parameters()?
        .get("head.bias")?
        .copy_(&filled(2.0, &[7])?)?;
    program.save(folder.path().join("saved"))?;
    let state = load(folder.path().join("saved"))?.state_dict()?;
    assert_eq!(state.get("head.bias")?.to_f64_vec()?, [2.0; 7]);
    Ok(())
}

#[test]
fn weights_come_from_bytes() -> Result<()> {
    let header = b"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}\n";
    let start = [1, 0, header.len() as u8, 0];
    let file = [b"\x93NUMPY", &start[..], header, &[0, 1, 0, 2, 0, 3, 1, 0]].concat();
    let values = Weights::from_bytes(&file)?.get("")?.to_f64_vec()?;
    assert_eq!(values, [1.0, 3.0, 2.0, 256.0]);
    let refusal = Weights::from_bytes(&file[..file.len() - 1]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Format);
    Ok(())
}
