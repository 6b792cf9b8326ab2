//! Finds in another table the columns that an input had in training.

use std::collections::BTreeSet;

use crate::bind::{Binder, Choice, Columns, Request};
use crate::header::Header;
use crate::{Cause, Result};

/// The columns of a request, in the order of training. The user's selection comes first, then names, then positions.
pub(crate) fn find(
    binder: &Binder,
    request: &Request,
    trained: &Columns,
    selected: Option<Vec<usize>>,
) -> Result<Option<Choice>> {
    let header = binder.header;
    let by_name = (trained.is_named && header.is_named).then(|| by_name(header, trained));
    let is_whole_file = request.file.is_some() && trained.names.len() == 1 && header.width() == 1;
    let columns = match (selected, by_name) {
        (Some(selected), Some(Ok(named))) if selected.iter().collect::<BTreeSet<_>>() == named.iter().collect() => {
            named
        }
        (Some(selected), _) => in_trained_order(request.name, trained, &selected)?,
        (None, _) if is_whole_file => vec![0],
        (None, Some(Err(_))) if request.optional => return Ok(None),
        (None, Some(named)) => named?,
        (None, None) => match by_position(binder.requests, header.width(), request, trained) {
            Some(columns) => columns,
            None if request.optional => return Ok(None),
            None => {
                let (input, found, needed) = (request.name.into(), header.width(), trained.positions.len());
                return Err(Cause::Positions { input, found, trained: trained.table_width, needed }.into());
            }
        },
    };
    Ok(Some(Choice { columns, one_hot: trained.one_hot, is_leftover: false }))
}

/// The columns that have the trained names. Of names that differ only in case, one column does not serve both.
pub(crate) fn by_name(header: &Header, trained: &Columns) -> Result<Vec<usize>> {
    let mut takers: Vec<Option<&String>> = vec![None; header.width()];
    let mut columns = Vec::new();
    for name in &trained.names {
        let column = header.find(name)?.ok_or_else(|| header.no_column(name))?;
        if let Some(other) = takers[column].replace(name).filter(|other| *other != name) {
            return Err(header.no_column(if name == header.name(column) { other } else { name }));
        }
        columns.push(column);
    }
    Ok(columns)
}

/// Pairs the selected columns with the trained ones. The one-hot columns were moved to the end in training, and
/// are expected where they stood in the table.
pub(crate) fn in_trained_order(input: &str, trained: &Columns, selected: &[usize]) -> Result<Vec<usize>> {
    let (expected, found) = (trained.positions.len(), selected.len());
    if found != expected {
        return Err(Cause::Width { input: input.into(), expected, found }.into());
    } else if trained.one_hot == 0 {
        return Ok(selected.to_vec());
    }
    Ok(ranks(&trained.positions, trained.positions.iter().copied().collect()).map(|rank| selected[rank]).collect())
}

/// Without names a table is recognised by its width: it has all the columns of training, or all but the targets,
/// or only those needed.
fn by_position(requests: &[&Request], width: usize, request: &Request, trained: &Columns) -> Option<Vec<usize>> {
    let file = |request: &Request| request.trained.map(|binding| binding.file);
    let fellows = requests.iter().filter(|other| file(other) == file(request));
    let positions = |optional: bool| -> BTreeSet<usize> {
        let columns =
            fellows.clone().filter(|other| other.optional == optional).filter_map(|other| other.trained_columns());
        columns.flat_map(|columns| columns.positions.iter().copied()).collect()
    };
    let needed = positions(false);
    let targets = &positions(true) - &needed;
    if needed.is_empty() {
        None
    } else if width == trained.table_width {
        Some(trained.positions.clone())
    } else if request.optional {
        None
    } else if width + targets.len() == trained.table_width {
        Some(ranks(&trained.positions, targets).zip(&trained.positions).map(|(before, own)| own - before).collect())
    } else {
        (width == needed.len()).then(|| ranks(&trained.positions, needed).collect())
    }
}

/// Takes the blank columns of a table without names as missing cells if it fits the training table only so. If it
/// fits both with and without them, and an input's columns depend on that, it is refused.
pub(crate) fn settle_width(header: &mut Header, requests: &[&Request]) -> Result<()> {
    let (filled, all) = (header.width(), header.width() + header.blank);
    for request in requests.iter().filter(|request| !request.optional && all > filled) {
        let Some(trained) = request.trained_columns() else { continue };
        if let Some(selection) = request.selection {
            // A selection means the filled columns if there are enough of them.
            if !header.select(selection).is_ok_and(|columns| columns.len() >= trained.names.len()) {
                *header = Header::unnamed(all, 0);
            }
            continue;
        }
        let mut fits =
            (filled..=all).filter_map(|width| Some((width, by_position(requests, width, request, trained)?)));
        let Some((width, columns)) = fits.next() else { continue };
        if fits.any(|other| other.1 != columns) {
            return Err(Cause::BlankColumn { input: request.name.into(), filled }.into());
        }
        if width > header.width() {
            *header = Header::unnamed(width, all - width);
        }
    }
    Ok(())
}

/// For each position, the number of smaller ones in the layout.
fn ranks(positions: &[usize], layout: BTreeSet<usize>) -> impl Iterator<Item = usize> {
    let sorted: Vec<usize> = layout.into_iter().collect();
    positions.iter().map(move |position| sorted.partition_point(|other| other < position))
}
