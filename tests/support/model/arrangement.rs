//! Where a case's elements lie in a buffer's memory, worked out apart from the library's layouts.

use std::ops::Range;

use collecta::buffer::Layout;

use super::Buffers;

/// What memory holds where no element lies, and where a result is yet to come.
pub const FILLER: u64 = 0xf1f1_f1f1_f1f1_f1f1;

/// One buffer of a call.
pub struct Arrangement {
    /// The view, for the kinds of buffer that have one.
    pub view: Layout,
    /// For an `alltoallw`, each peer's part of the view.
    pub parts: Vec<Layout>,
    /// The place in memory of each element.
    places: Vec<usize>,
    memory_len: usize,
}

impl Arrangement {
    pub fn new(buffers: Buffers, len: usize) -> Self {
        let (view, places, memory_len) = match buffers {
            Buffers::Strided | Buffers::LentView => {
                let places = (0..len).map(|index| 1 + 2 * index).collect();
                (Layout::strided(1, len, 1, 2), places, 2 * len + 1)
            }
            Buffers::Indexed => {
                let counts = (0..len).step_by(3).map(|start| (len - start).min(3));
                let (ranges, memory_len) = descending(&Vec::from_iter(counts));
                (
                    Layout::indexed(ranges.clone()),
                    ranges.into_iter().flatten().collect(),
                    memory_len,
                )
            }
            Buffers::Subarray => {
                let columns = (1..=4).rfind(|&columns| len.is_multiple_of(columns)).unwrap();
                let (rows, width) = (len / columns, columns + 3);
                let place = |index| (1 + index / columns) * width + 2 + index % columns;
                let view = Layout::subarray(&[rows + 2, width], &[1..1 + rows, 2..2 + columns]);
                (view, (0..len).map(place).collect(), (rows + 2) * width)
            }
            _ => (Layout::contiguous(0..len), (0..len).collect(), len),
        };
        Self { view, parts: Vec::new(), places, memory_len }
    }

    /// With a block of its own for each peer, apart from the others.
    pub fn with_parts(buffers: Buffers, counts: &[usize]) -> Self {
        let (ranges, len) = descending(counts);
        let outer = Self::new(buffers, len);
        Self {
            parts: ranges.iter().cloned().map(Layout::contiguous).collect(),
            places: ranges.into_iter().flatten().map(|index| outer.places[index]).collect(),
            ..outer
        }
    }

    pub fn memory(&self, elements: &[u64]) -> Vec<u64> {
        let mut memory = vec![FILLER; self.memory_len];
        self.places.iter().zip(elements).for_each(|(&place, &element)| memory[place] = element);
        memory
    }

    /// How `memory` differs from one whose elements begin with `expected` and whose gaps are untouched.
    pub fn difference(&self, memory: &[u64], expected: &[u64]) -> Option<String> {
        let mut right = self.memory(expected);
        if memory.len() != right.len() {
            return Some(format!("it has {} elements, not {}", memory.len(), right.len()));
        }
        self.places[expected.len()..].iter().for_each(|&place| right[place] = memory[place]);
        let place = memory.iter().zip(&right).position(|(found, right)| found != right)?;
        Some(format!("element {place} is {:#x}, not {:#x}", memory[place], right[place]))
    }
}

/// Blocks of these counts from the last to the first, each before a gap, and the room that they take.
fn descending(counts: &[usize]) -> (Vec<Range<usize>>, usize) {
    let room = counts.iter().sum::<usize>() + counts.len();
    let blocks = counts.iter().scan(room, |start, count| {
        *start -= count + 1;
        Some(*start..*start + count)
    });
    (blocks.collect(), room)
}
