//! Options, enums and defaults of the typed operators.

use tensorx::{DType, ErrorKind, FftNorm, Result, Rounding, Subscript, Tensor};

fn matrix() -> Result<Tensor> {
    Tensor::from_vec(vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])
}

#[test]
fn none_is_the_default_and_a_plain_value_needs_no_some() -> Result<()> {
    let t = matrix()?;
    assert_eq!(t.diagonal(None, None, None)?.to_f32_vec()?, [1.0, 5.0]);
    assert_eq!(t.diagonal(1, None, None)?.to_f32_vec()?, [2.0, 6.0]);
    let sums = t.sum_full(Some(&[0]), true, DType::F64)?;
    assert_eq!((sums.shape(), sums.dtype()), (&[1, 3][..], DType::F64));
    let scaled = t.add_full(&t, Some(2.into()))?;
    assert_eq!(scaled.to_f32_vec()?[5], 18.0);
    Ok(())
}

#[test]
fn a_choice_is_an_enum() -> Result<()> {
    let t = matrix()?;
    let floors = t.div_full_scalar(-4, Rounding::Floor)?;
    assert_eq!(floors.to_f32_vec()?, [-1.0, -1.0, -1.0, -1.0, -2.0, -2.0]);
    let means = t.fft_rfft(None, None, FftNorm::Forward)?.real()?;
    assert_eq!(means.select(1, 0)?.to_f32_vec()?, [2.0, 5.0]);
    Ok(())
}

#[test]
fn a_result_that_was_not_asked_for_is_none() -> Result<()> {
    let t = Tensor::from_vec(vec![7i64, 3, 7], &[3])?;
    let (_, inverse, counts) = t.unique(None, None, true, None)?;
    assert!(inverse.is_none());
    assert_eq!(counts.expect("it was asked for").to_i64_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn an_unsigned_index_does_not_wrap() -> Result<()> {
    let (t, last) = (matrix()?, Tensor::from_vec(vec![u64::MAX], &[1])?);
    let error = t.index(&[Subscript::Ellipsis, (&last).into()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Index);
    Ok(())
}
