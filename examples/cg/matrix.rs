//! The matrices that `cg` solves.

use std::io::Cursor;
use std::path::Path;

use sprs::{CsMat, TriMat};

/// The five-point Laplacian on a square of `side` by `side` points.
pub fn poisson(side: usize) -> CsMat<f64> {
    let mut entries = TriMat::new((side * side, side * side));
    for point in 0..side * side {
        entries.add_triplet(point, point, 4.0);
        let (left, above) = ((point % side > 0).then(|| point - 1), point.checked_sub(side));
        for neighbor in [left, above].into_iter().flatten() {
            entries.add_triplet(point, neighbor, -1.0);
            entries.add_triplet(neighbor, point, -1.0);
        }
    }
    entries.to_csr()
}

/// Reads a Matrix Market file, and refuses a matrix that is plainly not symmetric positive definite.
pub fn read(path: &Path) -> Result<CsMat<f64>, String> {
    std::fs::read(path)
        .map_err(|error| error.to_string())
        .and_then(|bytes| parse(&String::from_utf8_lossy(&bytes)))
        .and_then(check)
        .map_err(|cause| format!("{}: {cause}", path.display()))
}

/// `sprs` trusts the size line: it hangs if there is none, and panics at an entry outside it. So the
/// sizes are checked here, and `sprs` is told of a matrix in which any entry fits.
fn parse(text: &str) -> Result<CsMat<f64>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty());
    let banner = lines.next().ok_or("the file is empty")?.0.to_lowercase();
    let words: Vec<_> = banner.split_whitespace().collect();
    let [
        "%%matrixmarket",
        "matrix",
        "coordinate",
        "real" | "integer",
        symmetry @ ("symmetric" | "general"),
    ] = words[..]
    else {
        return Err("the file must be UTF-8 text that begins \
            `%%MatrixMarket matrix coordinate real|integer symmetric|general`"
            .into());
    };
    let mut lines = lines.filter(|(line, _)| !line.starts_with('%'));
    let (sizes, number) = lines.next().ok_or("the file ends before its sizes")?;
    let parsed: Result<Vec<usize>, _> = sizes.split_whitespace().map(str::parse).collect();
    let Ok(&[rows, columns, stated]) = parsed.as_deref() else {
        return Err(format!("line {number}: expected `ROWS COLUMNS ENTRIES`, not {sizes:?}"));
    };
    let (lines, numbers): (Vec<_>, Vec<usize>) = lines.unzip();
    if stated != lines.len() {
        return Err(format!("line {number} states {stated} entries, but {} follow", lines.len()));
    } else if rows != columns || rows == 0 {
        return Err(format!("the matrix must be square and not empty, but is {rows} by {columns}"));
    } else if rows > stated {
        return Err(format!(
            "not positive definite: {stated} entries cannot fill a diagonal of {rows}"
        ));
    }

    let (any, body) = (usize::MAX, lines.join("\n"));
    let head = format!("%%MatrixMarket matrix coordinate real {symmetry}\n{any} {any} {stated}\n");
    let mut body = Cursor::new(body);
    let mut reader = std::io::Read::chain(head.as_bytes(), &mut body);
    let entries: TriMat<f64> =
        sprs::io::read_matrix_market_from_bufread(&mut reader).map_err(|_| {
            // It stops after the line that it cannot read.
            let at = body.get_ref()[..body.position() as usize].lines().count().saturating_sub(1);
            format!(
                "line {}: expected `ROW COLUMN VALUE`, counting from 1, not {:?}",
                numbers[at], lines[at]
            )
        })?;

    let mut fitted = TriMat::new((rows, rows));
    for (&value, (row, column)) in entries.triplet_iter() {
        if row.max(column) >= rows {
            return Err(format!("{} lies outside the {rows} rows", entry(row, column)));
        }
        fitted.add_triplet(row, column, value);
    }
    let matrix: CsMat<f64> = fitted.to_csr();
    if matrix.nnz() < fitted.nnz() {
        return Err("an entry is listed twice; a symmetric file lists one triangle only".into());
    }
    Ok(matrix)
}

/// Tests symmetry, and the principal minors of orders 1 and 2. The solver watches for the rest.
fn check(matrix: CsMat<f64>) -> Result<CsMat<f64>, String> {
    let at = |row, column| matrix.get(row, column).copied().unwrap_or(0.0);
    if let Some((value, (row, column))) = matrix.iter().find(|(value, _)| !value.is_finite()) {
        return Err(format!("{} is {value}", entry(row, column)));
    }
    if let Some(row) = (0..matrix.rows()).find(|&row| at(row, row) <= 0.0) {
        return Err(format!("not positive definite: {} is {}", entry(row, row), at(row, row)));
    }
    for (&value, (row, column)) in matrix.iter().filter(|(_, (row, column))| row != column) {
        let scale = at(row, row).sqrt() * at(column, column).sqrt();
        if (value - at(column, row)).abs() > 1e-12 * scale {
            return Err(format!("not symmetric: {} differs from its mirror", entry(row, column)));
        } else if value.abs() >= scale {
            return Err(format!(
                "not positive definite: {} outweighs the diagonal",
                entry(row, column)
            ));
        }
    }
    Ok(matrix)
}

fn entry(row: usize, column: usize) -> String {
    format!("entry ({}, {})", row + 1, column + 1)
}
