//! Sizes and rates as people type them.

use bytesize::ByteSize;

/// Bytes, from `512`, `64KiB` or `1.5 MB`.
pub fn size(text: &str) -> Result<usize, String> {
    let size: ByteSize =
        text.trim().parse().map_err(|_| "expected a size such as 512, 64KiB or 1.5MB")?;
    usize::try_from(size.0).map_err(|error| error.to_string())
}

/// Bytes per second, from `10GB/s` or `200Mbit/s`. A lone `b` could mean either, and is refused.
pub fn rate(text: &str) -> Result<f64, String> {
    let expected = || "expected a rate in bytes or bits, such as 10GB/s or 200Mbit/s".to_owned();
    let amount = text.trim().trim_end_matches("/s");
    let (number, bits_per_unit) = match amount.strip_suffix("bit").or(amount.strip_suffix("bps")) {
        Some(bits) => (bits, 1.0),
        None => (amount.strip_suffix('B').ok_or_else(expected)?, 8.0),
    };
    match size(number).map_err(|_| expected())? as f64 * bits_per_unit / 8.0 {
        rate if rate < 1.0 => Err("a rate is at least one byte per second".to_owned()),
        rate => Ok(rate),
    }
}
