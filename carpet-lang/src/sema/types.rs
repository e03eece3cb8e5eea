//! What the specifiers of a declaration name: a number type or a structure.

use std::rc::Rc;

use super::names::Term;
use super::{Checked, Checker, Reported};
use crate::diagnostic::did_you_mean;
use crate::ir::Ty;
use crate::limits;
use crate::syntax::ast::{Declaration, Declarator, Name, Specifiers, Structure};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Number(Ty),
    Structure(Rc<Layout>),
}

#[derive(Debug, PartialEq)]
pub struct Layout {
    /// `struct Point`, or `struct` if it has no tag.
    pub name: String,
    pub members: Vec<Member>,
    depth: usize,
    leaves: usize,
    /// Its numbers, with every element of its arrays.
    numbers: usize,
    /// As C would lay it out, up to the end of its last member.
    bytes: usize,
    alignment: usize,
}

#[derive(Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub ty: Type,
    pub shape: Vec<usize>,
    /// The leaves of the members before it.
    pub first_leaf: usize,
}

/// A member that is a number or an array of numbers, at any depth. Each gets a variable of its own.
pub struct Leaf {
    /// `p.corner.x`.
    pub name: String,
    pub ty: Ty,
    /// The extents of all arrays on the way to it, and its own.
    pub shape: Vec<usize>,
}

impl Type {
    /// The leaves of a variable of this type. A number is its own leaf.
    pub fn leaves(&self, name: &str, shape: &[usize]) -> Vec<Leaf> {
        match self {
            Type::Number(ty) => vec![Leaf { name: name.into(), ty: *ty, shape: shape.into() }],
            Type::Structure(layout) => {
                let of = |it: &Member| {
                    it.ty.leaves(&format!("{name}.{}", it.name), &[shape, &it.shape].concat())
                };
                layout.members.iter().flat_map(of).collect()
            }
        }
    }

    pub fn leaf_count(&self) -> usize {
        self.layout().map_or(1, |layout| layout.leaves)
    }

    pub fn numbers(&self) -> usize {
        self.layout().map_or(1, |layout| layout.numbers)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Type::Number(ty) => ty.bytes(),
            Type::Structure(layout) => layout.bytes.next_multiple_of(layout.alignment),
        }
    }

    pub fn layout(&self) -> Option<&Rc<Layout>> {
        if let Type::Structure(layout) = self { Some(layout) } else { None }
    }
}

impl Layout {
    fn new(name: String) -> Layout {
        Layout { name, members: vec![], depth: 1, leaves: 0, numbers: 0, bytes: 0, alignment: 1 }
    }

    fn add(&mut self, name: &str, ty: Type, shape: Vec<usize>) {
        let (count, first_leaf) = (shape.iter().product::<usize>(), self.leaves);
        let (alignment, depth) = ty.layout().map_or((ty.bytes(), 0), |it| (it.alignment, it.depth));
        self.depth = self.depth.max(depth + 1);
        self.leaves += ty.leaf_count();
        self.numbers += count * ty.numbers();
        self.bytes = self.bytes.next_multiple_of(alignment) + count * ty.bytes();
        self.alignment = self.alignment.max(alignment);
        self.members.push(Member { name: name.into(), ty, shape, first_leaf });
    }
}

/// Tags live apart from other names, none of which has a space in it.
pub fn tag_key(tag: &str) -> String {
    format!("struct {tag}")
}

impl Checker<'_> {
    pub(super) fn type_named(&mut self, specifiers: &Specifiers) -> Checked<Type> {
        if let Some(alias) = &specifiers.alias {
            return match self.resolve(&alias.text, alias.span)? {
                Term::Type(ty) => Ok(ty),
                Term::Tag(tag) => self.tagged(&Name { text: tag, span: alias.span }),
                _ => Err(Reported),
            };
        }
        let (unsigned, signed) = (specifiers.has("unsigned"), specifiers.has("signed"));
        let is_base = |word: &&str| {
            ["char", "short", "int", "long", "float", "double", "_Bool", "void", "FILE", "struct"]
                .contains(word)
        };
        let mut base: Vec<_> =
            specifiers.words.iter().map(String::as_str).filter(is_base).collect();
        base.sort_unstable();
        let integer = |width| Some(Ty::integer(width, !unsigned));
        let ty = match (&base[..], &specifiers.structure) {
            _ if signed && unsigned => None,
            (["struct"], Some(structure)) if !signed && !unsigned => {
                return self.structure_type(structure, specifiers);
            }
            (["float"], _) if !signed && !unsigned => Some(Ty::F32),
            (["double"], _) if !signed && !unsigned => Some(Ty::F64),
            (["_Bool"], _) => Some(Ty::Bool),
            (["char"], _) => integer(8),
            (["short"] | ["int", "short"], _) => integer(16),
            ([] | ["int"], _) => integer(32),
            (["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"], _) => {
                integer(64)
            }
            _ => None,
        };
        ty.map(Type::Number).ok_or_else(|| {
            let words = specifiers.words.join(" ");
            self.error(specifiers.span, format!("`{words}` is not a number type of CARPET"))
        })
    }

    pub(super) fn number_type(&mut self, specifiers: &Specifiers) -> Checked<Ty> {
        match self.type_named(specifiers)? {
            Type::Number(ty) => Ok(ty),
            Type::Structure(_) => {
                Err(self.error(specifiers.span, "expected a number type, not a structure"))
            }
        }
    }

    fn structure_type(&mut self, written: &Structure, specifiers: &Specifiers) -> Checked<Type> {
        let Some(members) = &written.members else {
            return self.tagged(written.tag.as_ref().expect("it has a tag or members"));
        };
        let tag = written.tag.as_ref().map(|tag| Name { text: tag_key(&tag.text), ..tag.clone() });
        let name = tag.as_ref().map_or("struct".into(), |tag| tag.text.clone());
        let ty = self.nested(specifiers.span, |checker| checker.layout(name, members));
        let ty = ty.and_then(|layout| match layout.members.is_empty() {
            true => Err(self.error(specifiers.span, "a structure needs a member")),
            false => Ok(Type::Structure(layout.into())),
        });
        if let Some(tag) = tag {
            // The specifiers of a function's result are read at each call.
            let known = self.declared(&tag.text);
            if !matches!((known, &ty), (Some(Term::Type(known)), Ok(ty)) if known == ty) {
                self.bind(&tag, ty.as_ref().map_or(Term::Unknown, |ty| Term::Type(ty.clone())));
            }
        }
        ty
    }

    fn tagged(&mut self, tag: &Name) -> Checked<Type> {
        match self.declared(&tag_key(&tag.text)) {
            Some(Term::Type(ty)) => Ok(ty.clone()),
            Some(_) => Err(Reported),
            None => {
                let tags = self.names_in_scope().filter_map(|key| key.strip_prefix("struct "));
                let help = did_you_mean(&tag.text, tags);
                let message = format!("`struct {}` has not been defined", tag.text);
                Err(self.error_with(tag.span, message, help))
            }
        }
    }

    fn layout(&mut self, name: String, members: &[Declaration]) -> Checked<Layout> {
        let mut layout = Layout::new(name);
        for Declaration { specifiers, declarators } in members {
            self.enumerators(specifiers);
            let is_plain = |it: &&Declarator| {
                it.stars == 0 && it.formals.is_none() && it.initialiser.is_none()
            };
            if let Some(odd) = declarators.iter().find(|it| !is_plain(it)) {
                let message = "a member is a number, an array or a structure, with no initialiser";
                return Err(self.error(odd.name.span, message));
            }
            let ty = self.type_named(specifiers)?;
            for declarator in declarators {
                let Name { text, span } = &declarator.name;
                if layout.members.iter().any(|it| it.name == *text) {
                    return Err(self.error(*span, format!("`{text}` is declared twice")));
                }
                self.spend(1, *span)?;
                layout.add(text, ty.clone(), self.extents(&ty, declarator, None)?);
                let (leaves, depth) = (limits::STRUCTURE_MEMBERS, limits::STRUCTURE_DEPTH);
                if layout.leaves > leaves || layout.depth > depth {
                    let message =
                        format!("a structure has at most {leaves} members, nested {depth} deep");
                    return Err(self.error(*span, message));
                }
                if layout.numbers > limits::TABLE_LENGTH {
                    let most = limits::TABLE_LENGTH;
                    return Err(
                        self.error(*span, format!("a structure holds at most {most} numbers"))
                    );
                }
            }
        }
        Ok(layout)
    }
}
