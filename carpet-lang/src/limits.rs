//! How large a model may be. The language reference lists these.

/// Tokens that the preprocessor may read or produce.
pub const TOKENS: usize = 2_000_000;
/// Files included within files, and macro calls within macro arguments.
pub const PREPROCESSOR_DEPTH: usize = 64;
/// Nested brackets, statements and operators, with calls expanded.
pub const NESTING: usize = 2_000;
/// Expressions, statements, variables and tables, with calls expanded.
pub const PROGRAM_SIZE: usize = 2_000_000;
/// Elements of a constant or parameter array.
pub const TABLE_LENGTH: usize = 1 << 20;
/// Elements of all the arrays that a cell can write, with calls expanded.
pub const PRIVATE_ELEMENTS: usize = 1 << 16;
/// Members of a structure, with those of the structures in it.
pub const STRUCTURE_MEMBERS: usize = 1_024;
pub const STRUCTURE_DEPTH: usize = 32;
/// Numbers in the state of one cell.
pub const FIELDS: usize = 1_024;
/// Cells along one axis.
pub const AXIS_LENGTH: usize = 1 << 30;
pub const RADIUS: i64 = 64;
/// Turns of one loop for one cell.
pub const LOOP_TURNS: u32 = 10_000_000;
/// Bytes of stack with which a thread can compile or run any model within these limits.
pub const STACK: usize = 64 << 20;
