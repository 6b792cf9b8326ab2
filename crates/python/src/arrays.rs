//! NumPy and SciPy arrays as the library's columns, in one copy, and back.

use crate::error::Error;
use crate::threads;
use numpy::ndarray::{ArrayView2, ArrayViewMut2, s};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::collections::BTreeMap;
use svmfp::data::{Column, Labels, OneHot, Points, SparseRows};

/// The rows that are copied together, so that a column-major array is read a few cache lines at a time.
const BLOCK: usize = 64;

fn reserved<T>(length: usize) -> PyResult<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(length).map_err(|_| PyMemoryError::new_err("the data does not fit in memory"))?;
    Ok(values)
}

fn copy_rows<T: Copy + Into<f64>>(view: ArrayView2<'_, T>, values: &mut Vec<f64>) {
    if let Some(all) = view.as_slice() {
        return values.extend(all.iter().map(|&value| value.into()));
    }
    for start in (0..view.nrows()).step_by(BLOCK) {
        let (block, filled) = (view.slice(s![start..view.nrows().min(start + BLOCK), ..]), values.len());
        values.resize(filled + block.len(), 0.0);
        let mut target = ArrayViewMut2::from_shape(block.dim(), &mut values[filled..]).expect("it has that length");
        target.zip_mut_with(&block, |target, &value| *target = value.into());
    }
}

fn dense<T: Element + Copy + Into<f64>>(array: &Bound<'_, PyArray2<T>>) -> PyResult<Points> {
    let borrowed = array.try_readonly()?;
    let view = borrowed.as_array();
    let mut values = reserved(view.len())?;
    array.py().detach(|| copy_rows(view, &mut values));
    Ok(Points::Dense { rows: view.nrows(), width: view.ncols(), values })
}

/// A copy of a one-dimensional array, each of whose items must convert.
fn vector<T: Element + Copy, U: TryFrom<T>>(array: &Bound<'_, PyAny>) -> PyResult<Vec<U>> {
    let array: PyReadonlyArray1<T> = array.extract()?;
    let view = array.as_array();
    let mut items = reserved(view.len())?;
    for &item in view {
        items.push(U::try_from(item).map_err(|_| Error::new_err("a sparse matrix has an index out of range"))?);
    }
    Ok(items)
}

/// A copy of an array of a narrow type `N` or a wide type `W`.
fn either<N: Element + Copy, W: Element + Copy, U: TryFrom<N> + TryFrom<W>>(
    array: &Bound<'_, PyAny>,
) -> PyResult<Vec<U>> {
    if array.is_instance_of::<PyArray1<N>>() { vector::<N, U>(array) } else { vector::<W, U>(array) }
}

/// A copy of an array of `float64`.
pub fn numbers(array: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    vector::<f64, f64>(array)
}

/// A copy of an array of class codes.
pub fn codes(array: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    vector::<u32, u32>(array)
}

/// A matrix of floats, or a canonical CSR matrix of them.
fn matrix(object: &Bound<'_, PyAny>) -> PyResult<Points> {
    if let Ok(array) = object.cast::<PyArray2<f64>>() {
        return dense(array);
    } else if let Ok(array) = object.cast::<PyArray2<f32>>() {
        return dense(array);
    }
    let (rows, width): (usize, usize) = object.getattr("shape")?.extract()?;
    if width > svmfp::data::limits::FEATURE_INDEX as usize {
        return Err(Error::new_err(format!("a sparse matrix of {width} columns is too wide")));
    }
    let starts = either::<i32, i64, usize>(&object.getattr("indptr")?)?;
    let indices = either::<i32, i64, u32>(&object.getattr("indices")?)?;
    SparseRows::try_new((rows, width), starts, indices, either::<f32, f64, f64>(&object.getattr("data")?)?)
        .map(Points::Sparse)
        .map_err(|(.., fault)| Error::new_err(format!("a sparse matrix is malformed: {fault}")))
}

/// Labels as class names with codes, values as a one-dimensional array, or features.
fn column(object: &Bound<'_, PyAny>) -> PyResult<Column> {
    if let Ok(pair) = object.cast::<PyTuple>() {
        let (classes, array) = pair.extract()?;
        Ok(Column::Labels(Labels { classes, codes: codes(&array)? }))
    } else if object.is_instance_of::<PyArray1<f64>>() {
        numbers(object).map(Column::Values)
    } else {
        matrix(object).map(Column::Features)
    }
}

/// The columns of some inputs, by name.
pub fn columns(inputs: &Bound<'_, PyDict>) -> PyResult<BTreeMap<String, Column>> {
    inputs.iter().map(|(name, object)| Ok((name.extract()?, column(&object)?))).collect()
}

/// The columns of new rows. Features with one-hot columns come as a dict of their `numbers` and those `cells`.
pub fn new_rows(inputs: &Bound<'_, PyDict>) -> PyResult<(BTreeMap<String, Column>, OneHot)> {
    let (mut columns, mut one_hot) = (BTreeMap::new(), OneHot::new());
    for (name, mut object) in inputs {
        let name: String = name.extract()?;
        if object.is_instance_of::<PyDict>() {
            one_hot.insert(name.clone(), object.get_item("cells")?.extract()?);
            object = object.get_item("numbers")?;
        }
        columns.insert(name, column(&object)?);
    }
    Ok((columns, one_hot))
}

/// The numbers in one row of a column.
pub fn width(column: &Column) -> usize {
    if let Column::Features(matrix) = column { matrix.width() } else { 1 }
}

/// Positions as NumPy's index type.
pub fn positions<'py>(py: Python<'py>, rows: impl IntoIterator<Item = u32>) -> Bound<'py, PyArray1<isize>> {
    PyArray1::from_iter(py, rows.into_iter().map(|row| row as isize))
}

/// Columns of equal length as one matrix.
pub fn side_by_side<'py>(py: Python<'py>, columns: &[Vec<f64>]) -> Bound<'py, PyArray2<f64>> {
    let shape = (columns.first().map_or(0, Vec::len), columns.len());
    numpy::ndarray::Array2::from_shape_fn(shape, |(row, column)| columns[column][row]).into_pyarray(py)
}

/// A SciPy array with the same storage order.
pub fn sparse<'py, I: sprs::SpIndex>(py: Python<'py>, matrix: &sprs::CsMatI<f64, I, usize>) -> PyResult<Py<PyAny>> {
    let indices = PyArray1::from_iter(py, matrix.indices().iter().map(|index| index.index() as isize));
    let starts = PyArray1::from_iter(py, matrix.proper_indptr().iter().map(|&start| start as isize));
    let parts = (PyArray1::from_slice(py, matrix.data()), indices, starts);
    let class = if matrix.is_csr() { "csr_array" } else { "csc_array" };
    Ok(py.import("scipy.sparse")?.call_method1(class, (parts, matrix.shape()))?.unbind())
}

/// Samples as a NumPy or SciPy array.
pub fn points(py: Python<'_>, points: &Points) -> PyResult<Py<PyAny>> {
    match points {
        Points::Dense { rows, width, values } => {
            PyArray1::from_slice(py, values).reshape([*rows, *width])?.into_py_any(py)
        }
        Points::Sparse(rows) => sparse(py, rows),
    }
}

/// Labels as the command line spells them, unless that would make two of them one.
#[pyfunction]
pub fn class_names(labels: Vec<String>) -> Vec<String> {
    let Labels { classes, codes } = Labels::from_text(&labels);
    if classes.len() < labels.len() {
        labels
    } else {
        codes.iter().map(|&code| classes[code as usize].clone()).collect()
    }
}

/// The default `gamma` of some features under some weights.
#[pyfunction]
pub fn scale_gamma(features: &Bound<'_, PyAny>, weights: Option<&Bound<'_, PyAny>>) -> PyResult<f64> {
    let (matrix, weights) = (matrix(features)?, weights.map(numbers).transpose()?);
    threads::run(features.py(), 0, None, move |_| Ok(svmfp::scale_gamma(matrix, weights.as_deref())))
}
