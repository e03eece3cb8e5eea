//! How the engine tells a kernel what to do.
//!
//! All that a device holds for a run lies in one buffer, and an address is a number of bytes into
//! it. A kernel gets the buffer and the address of a directory, with the address of a launch for
//! each member of a study that runs with it. A launch is a list of 64-bit words: those named here,
//! and then its own. For a process these are the address of each plane's input, the same for the
//! outputs, and the uniform values.

/// The threads of a group.
pub const THREADS: usize = 256;
/// A reduction whose order matters folds aligned blocks of so many pieces.
pub const BLOCK: usize = 64;

macro_rules! constants {
    ($($(#[$comment:meta])* $name:ident = $value:expr;)+) => {
        $($(#[$comment])* pub const $name: usize = $value;)+

        /// The same constants in C.
        pub(super) fn definitions() -> String {
            let all = [("THREADS", THREADS), ("BLOCK", BLOCK), $((stringify!($name), $name)),+];
            all.map(|(name, value)| format!("#define {name} {value}\n")).concat()
        }
    };
}

constants! {
    /// A batch of launches starts with flags. This one is the complement of the first slice that
    /// has a trap, in 32 bits, and the next is one more than the last.
    FIRST_TRAP = 0;
    END_OF_TRAPS = 1;
    /// Set once a loop has not ended.
    OVERRUN = 2;
    FLAGS = 3;

    /// How many words of its batch come before the launch.
    PLACE = 0;
    /// The groups that are to work. Another member may need more.
    GROUPS = 1;
    /// How many tiles have been listed, how many words are wanted, or how many steps.
    COUNT = 2;
    /// The next six have a word for each axis. The cells that the node holds; where those start
    /// in the grid; and the grid's size.
    HELD = 3;
    ORIGIN = 6;
    SIZE = 9;
    /// The box to work on, counted from the first that is held. For a process on bit planes, x
    /// counts words.
    FIRST = 12;
    END = 15;
    TILES = 18;
    /// The addresses of the tables, and of a bit for each cell that has trapped.
    TABLES = 21;
    TRAPS = 22;
    /// The address of a word for each tile: the number of the last stage that woke any of its cells.
    STAMPS = 23;
    STAGE = 24;
    /// The address of the list of awake tiles. A tile is awake if its stamp is at least `SINCE`,
    /// or that of a tile within `NEAR` along each axis.
    LIST = 25;
    SINCE = 26;
    NEAR = 27;
    /// The first and the end of the tiles along the cut axis that no halo bears on.
    INNER = 30;
    /// For a reduction: the value that changes no other, and its first piece.
    NOTHING = 21;
    PIECES = 22;
    /// The addresses of the reduced field's first plane and of the mask, and the bytes of a plane.
    VALUES = 24;
    MASK = 25;
    PLANE_BYTES = 26;
    HEADING = 32;
}
