//! A block's worth of a table's rows, which become a block only if a kernel needs one.

use std::cell::{Cell, OnceCell};

use super::block::Block;
use super::columns::Columns;
use super::picks::Picks;
use super::table::{SPAN, Table};
use crate::engine::simd::{LANES, prefetch};

/// Some rows of a table. It moves from one block's rows to the next, and keeps its memory.
pub struct Piece<'a> {
    table: &'a Table<'a>,
    picks: Picks<'a>,
    read_once: bool,
    loaded: OnceCell<Block>,
    spare: Cell<Block>,
    /// The spans of the next piece's memory that have been asked for.
    asked: Cell<usize>,
}

impl<'a> Piece<'a> {
    pub fn new(table: &'a Table<'a>) -> Self {
        let picks = Picks::Run { start: 0, len: 0 };
        Self {
            table,
            picks,
            read_once: true,
            loaded: OnceCell::new(),
            spare: Cell::default(),
            asked: Cell::new(0),
        }
    }

    /// Moves to other rows, which `readers` jobs will read.
    pub fn move_to(&mut self, picks: Picks<'a>, readers: usize) {
        if let Some(block) = self.loaded.take() {
            self.spare.set(block);
        }
        (self.picks, self.read_once, self.asked) = (picks, readers == 1, Cell::new(0));
    }

    /// The padded number of rows.
    pub fn len(&self) -> usize {
        self.picks.len().next_multiple_of(LANES)
    }

    pub fn block(&self) -> &Block {
        self.loaded.get_or_init(|| {
            let mut block = self.spare.take();
            self.table.load(self.picks, &mut block);
            block
        })
    }

    /// The block, to change. From then on every reading sees it.
    pub fn block_mut(&mut self) -> &mut Block {
        self.block();
        self.loaded.get_mut().expect("it was just loaded")
    }

    /// All the columns or those picked, by the quickest way to read them.
    pub fn columns<'b>(&'b self, picked: Option<&'b [usize]>) -> Columns<'b> {
        Columns::in_place(self.table, self.picks, picked, self.read_once)
            .filter(|_| self.loaded.get().is_none())
            .unwrap_or_else(|| Columns::of_block(self.block(), picked))
    }

    /// The next [`SPAN`] bytes of the rows that follow, until there are none. Asking for those during
    /// long arithmetic keeps memory busy meanwhile.
    #[inline(always)]
    pub fn upcoming(&self) -> Option<*const u8> {
        self.table.span_after(self.picks, self.asked.replace(self.asked.get() + 1))
    }

    /// Asks for one of `parts` parts of the rows that follow.
    pub fn look_ahead(&self, parts: usize) {
        let spans = (self.table.width() * self.picks.len() * size_of::<f64>() / SPAN).div_ceil(parts);
        (0..spans).map_while(|_| self.upcoming()).for_each(|start| prefetch(start, SPAN));
    }
}
