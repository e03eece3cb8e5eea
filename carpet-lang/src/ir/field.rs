//! The numbers of a cell's state.

use std::iter::Map;
use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};

/// One number of a cell's state, or the mask. It indexes any list that has an entry for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FieldId(usize);

/// Consecutive fields, such as the elements of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fields {
    pub first: FieldId,
    pub count: usize,
}

impl FieldId {
    pub const fn new(index: usize) -> FieldId {
        FieldId(index)
    }

    /// Its place among all fields.
    pub fn index(self) -> usize {
        self.0
    }

    /// Each entry of a list that has one for each field, with that field.
    pub fn enumerate<T>(list: impl IntoIterator<Item = T>) -> impl Iterator<Item = (FieldId, T)> {
        (0..).map(FieldId).zip(list)
    }
}

impl Fields {
    pub fn one(field: FieldId) -> Fields {
        Fields { first: field, count: 1 }
    }

    /// The first `count` of all fields.
    pub fn up_to(count: usize) -> Fields {
        Fields { first: FieldId(0), count }
    }

    pub fn element(self, index: usize) -> FieldId {
        FieldId(self.first.0 + index)
    }

    pub fn contains(self, field: FieldId) -> bool {
        self.indices().contains(&field.0)
    }

    /// Their places among all fields.
    pub fn indices(self) -> Range<usize> {
        self.first.0..self.first.0 + self.count
    }

    pub fn iter(self) -> <Fields as IntoIterator>::IntoIter {
        self.into_iter()
    }
}

impl IntoIterator for Fields {
    type Item = FieldId;
    type IntoIter = Map<Range<usize>, fn(usize) -> FieldId>;

    fn into_iter(self) -> Self::IntoIter {
        self.indices().map(FieldId)
    }
}

macro_rules! indexes {
    ($($list:ty),+) => {$(
        impl<T> Index<FieldId> for $list {
            type Output = T;

            #[inline]
            fn index(&self, field: FieldId) -> &T {
                &self[field.0]
            }
        }

        impl<T> IndexMut<FieldId> for $list {
            #[inline]
            fn index_mut(&mut self, field: FieldId) -> &mut T {
                &mut self[field.0]
            }
        }
    )+};
}

indexes!([T], Vec<T>);
