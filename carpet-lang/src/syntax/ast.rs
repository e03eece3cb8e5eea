//! The syntax tree. Only the checker reads it.

use crate::ir::{Bits, Op, Ty};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub enum Item {
    Cadef(Span, Vec<(Span, Definition)>),
    Routine(RoutineKind, Span, Vec<Stmt>),
    Function(Function),
    Declaration(Declaration),
}

#[derive(Debug)]
pub enum RoutineKind {
    Init,
    Transition,
    Process(Name, Option<UntilStable>),
    Setup,
    Steering,
}

#[derive(Debug)]
pub struct UntilStable {
    pub span: Span,
    pub limit: Option<Expr>,
}

#[derive(Debug)]
pub enum Definition {
    Dimension(Expr),
    Radius(Expr),
    State(Vec<Declaration>),
    Neighbourhoods(Vec<Neighbourhood>),
    Parameters(Vec<Declaration>),
    Regions(Vec<(Name, Bounds)>),
    Boundary(Vec<Name>),
    Domain(Name),
    Lattice(Name),
    MapUnit(Name),
    Clock { parameter: Name, unit: Name },
    Deterministic,
    Threshold(Expr),
}

#[derive(Debug)]
pub struct Neighbourhood {
    pub name: Name,
    pub count: Option<Expr>,
    /// `moore(2)`, in place of offsets.
    pub shape: Option<(Name, Expr)>,
    pub offsets: Vec<Offset>,
}

#[derive(Debug)]
pub struct Offset {
    pub span: Span,
    pub components: Vec<Expr>,
    pub alias: Option<Name>,
}

#[derive(Debug)]
pub enum Bounds {
    /// First and last for each axis; one that is left out is the grid's.
    Intervals(Vec<[Option<Expr>; 2]>),
    Timed(Vec<Expr>),
}

#[derive(Debug)]
pub struct Function {
    pub specifiers: Specifiers,
    pub declarator: Declarator,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub specifiers: Specifiers,
    pub declarators: Vec<Declarator>,
}

#[derive(Clone, Debug, Default)]
pub struct Specifiers {
    pub span: Span,
    /// `static`, `unsigned`, `int` and so on.
    pub words: Vec<String>,
    pub alias: Option<Name>,
    pub enumerators: Vec<(Name, Option<Expr>)>,
    pub structure: Option<Structure>,
}

/// `struct`, with a tag, its members, or both.
#[derive(Clone, Debug)]
pub struct Structure {
    pub tag: Option<Name>,
    pub members: Option<Vec<Declaration>>,
}

#[derive(Clone, Debug)]
pub struct Declarator {
    /// Empty for an unnamed parameter.
    pub name: Name,
    pub stars: usize,
    pub extents: Vec<Option<Expr>>,
    /// Present if this declares a function.
    pub formals: Option<Vec<(Specifiers, Declarator)>>,
    pub initialiser: Option<Initialiser>,
}

#[derive(Clone, Debug)]
pub enum Initialiser {
    Value(Expr),
    List(Span, Vec<Initialiser>),
    /// `.x = 1`, within a list.
    Designated(Name, Box<Initialiser>),
}

#[derive(Debug)]
pub struct Stmt {
    /// Its first token, and all of it.
    pub span: Span,
    pub extent: Span,
    pub kind: StmtKind,
}

#[derive(Debug)]
pub enum StmtKind {
    Block(Vec<Stmt>),
    Declare(Declaration),
    Evaluate(Expr),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    Switch(Expr, Vec<Stmt>),
    /// `case`, or without a value `default`.
    Case(Option<Expr>),
    Loop(Box<Loop>),
    Break,
    Continue,
    Return(Option<Expr>),
    Autonomic(Vec<(Name, Expr)>),
}

/// `for`, `while` or `do`.
#[derive(Debug)]
pub struct Loop {
    pub start: Option<Stmt>,
    pub test_before: Option<Expr>,
    pub body: Stmt,
    pub advance: Option<Expr>,
    pub test_after: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Number(Ty, Bits),
    Text(Vec<u8>),
    Name(String),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    /// `=`, or a compound assignment; `++x` is `x += 1`.
    Assign(Option<Op>, Box<Expr>, Box<Expr>),
    /// `x++` or `x--`.
    Count(Op, Box<Expr>),
    Choice(Box<Expr>, Box<Expr>, Box<Expr>),
    Cast(Box<TypeName>, Box<Expr>),
    SizeOfType(Box<TypeName>),
    Index(Box<Expr>, Box<Expr>),
    /// The `_h` of `cross[i]_h`.
    Substate(Box<Expr>, Name),
    /// `p.x`; `p->x` is `(*p).x`.
    Member(Box<Expr>, Name),
    /// `(Point){1, 2}`.
    Compound(Box<TypeName>, Box<Initialiser>),
    Call(Box<Expr>, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub struct TypeName {
    pub specifiers: Specifiers,
    pub stars: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Minus,
    Not,
    Complement,
    Dereference,
    AddressOf,
    SizeOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Plain(Op),
    /// `a > b` is `b < a`, once both are evaluated.
    Swapped(Op),
    AndAlso,
    OrElse,
    Comma,
}

impl Specifiers {
    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|each| each == word)
    }
}

impl Expr {
    /// The expressions directly within this one, apart from those in types and in braces.
    pub fn operands(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Number(..) | Text(_) | Name(_) | SizeOfType(_) | Compound(..) => vec![],
            Unary(_, only)
            | Count(_, only)
            | Cast(_, only)
            | Substate(only, _)
            | Member(only, _) => vec![only],
            Binary(_, left, right) | Assign(_, left, right) | Index(left, right) => {
                vec![left, right]
            }
            Choice(test, then, otherwise) => vec![test, then, otherwise],
            Call(callee, arguments) => [&**callee].into_iter().chain(arguments).collect(),
        }
    }
}
