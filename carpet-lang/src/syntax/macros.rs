//! Defines and expands macros.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::lex::{Token, lex};
use crate::diagnostic::{Diagnostic, counted};
use crate::limits;
use crate::source::Span;

#[derive(Default)]
pub struct Macros {
    defined: HashMap<Rc<str>, Rc<Macro>>,
    /// Those that the text cannot change.
    imposed: HashSet<Rc<str>>,
    /// The macros being expanded, which do not expand again.
    open: HashSet<Rc<str>>,
    tokens_seen: usize,
}

struct Macro {
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Token>,
}

enum Pending {
    Token(Token),
    EndOf(Rc<str>),
}

impl Macros {
    /// `rest` is what follows the name in a `#define`.
    pub fn define(&mut self, name: &Token, rest: &[Token]) -> Result<(), Diagnostic> {
        let mut definition = Macro { parameters: None, body: rest.to_vec() };
        if rest.first().is_some_and(|open| open.is("(") && open.span.start == name.span.end) {
            let malformed = || Diagnostic::error(name.span, "expected parameter names, then `)`");
            let close = rest.iter().position(|token| token.is(")")).ok_or_else(malformed)?;
            let lists = if close > 1 {
                rest[1..close].split(|token| token.is(",")).collect()
            } else {
                vec![]
            };
            let names = lists.into_iter().map(|tokens| match tokens {
                [parameter] if parameter.is_name() => Ok(parameter.text.clone()),
                [parameter] if parameter.is("...") => Ok("__VA_ARGS__".into()),
                _ => Err(malformed()),
            });
            definition.parameters = Some(names.collect::<Result<_, _>>()?);
            definition.body.drain(..=close);
        }
        if !self.imposed.contains(&name.text) {
            self.defined.insert(name.text.clone(), Rc::new(definition));
        }
        Ok(())
    }

    /// Defines a macro for good.
    pub fn impose(&mut self, name: &str, value: &str) -> Result<(), Diagnostic> {
        let body = lex(value, 0).map_err(|error| {
            Diagnostic::error(Span::default(), format!("`--define {name}`: {}", error.message))
        })?;
        self.defined.insert(name.into(), Rc::new(Macro { parameters: None, body }));
        self.imposed.insert(name.into());
        Ok(())
    }

    pub fn undefine(&mut self, name: &str) {
        if !self.imposed.contains(name) {
            self.defined.remove(name);
        }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    /// Counts a token against the limit.
    fn charge(&mut self, token: &Token) -> Result<(), Diagnostic> {
        self.tokens_seen += 1 + token.text.len() / 64;
        if self.tokens_seen > limits::TOKENS {
            let message = format!("the model has more than {} tokens", limits::TOKENS);
            return Err(Diagnostic::error(token.span, message));
        }
        Ok(())
    }

    pub fn expand(&mut self, tokens: &[Token], depth: usize) -> Result<Vec<Token>, Diagnostic> {
        let mut pending: Vec<_> = tokens.iter().rev().cloned().map(Pending::Token).collect();
        let mut output = Vec::new();
        while let Some(name) = self.take(&mut pending) {
            self.charge(&name)?;
            let next = pending.iter().rev().find_map(|item| match item {
                Pending::Token(token) => Some(token),
                Pending::EndOf(_) => None,
            });
            let is_called = next.is_some_and(|token| token.is("("));
            let definition = self.defined.get(&name.text).filter(|definition| {
                !self.open.contains(&name.text) && (is_called || definition.parameters.is_none())
            });
            let Some(definition) = definition.cloned() else {
                output.push(name);
                continue;
            };
            if depth.max(self.open.len() / 8) > limits::PREPROCESSOR_DEPTH {
                return Err(Diagnostic::error(name.span, "macros are nested too deeply"));
            }
            let arguments = match &definition.parameters {
                Some(parameters) => self.arguments(&name, parameters, &mut pending)?,
                None => Vec::new(),
            };
            let body = self.substitute(&name, &definition, &arguments, depth)?;
            self.open.insert(name.text.clone());
            pending.push(Pending::EndOf(name.text));
            pending.extend(body.into_iter().rev().map(Pending::Token));
        }
        Ok(output)
    }

    fn take(&mut self, pending: &mut Vec<Pending>) -> Option<Token> {
        loop {
            match pending.pop()? {
                Pending::Token(token) => return Some(token),
                Pending::EndOf(name) => self.open.remove(&name),
            };
        }
    }

    fn arguments(
        &mut self,
        name: &Token,
        parameters: &[Rc<str>],
        pending: &mut Vec<Pending>,
    ) -> Result<Vec<Vec<Token>>, Diagnostic> {
        let error = |message: String| Diagnostic::error(name.span, message);
        let is_variadic = parameters.last().is_some_and(|last| &**last == "__VA_ARGS__");
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        self.take(pending);
        loop {
            let unclosed = || error(format!("the call of `{}` is never closed", name.text));
            let token = self.take(pending).ok_or_else(unclosed)?;
            self.charge(&token)?;
            let takes_the_rest = is_variadic && arguments.len() + 1 == parameters.len();
            if depth == 0 && token.is(")") {
                break;
            } else if depth == 0 && token.is(",") && !takes_the_rest {
                arguments.push(std::mem::take(&mut current));
            } else {
                depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                current.push(token);
            }
        }
        if !(parameters.is_empty() && current.is_empty()) {
            arguments.push(current);
        }
        if arguments.len() != parameters.len() {
            let (wanted, given) = (counted(parameters.len(), "argument"), arguments.len());
            return Err(error(format!("`{}` takes {wanted}, not {given}", name.text)));
        }
        Ok(arguments)
    }

    /// The macro's own tokens take the place of its name, so that errors point at the use.
    fn substitute(
        &mut self,
        name: &Token,
        definition: &Macro,
        arguments: &[Vec<Token>],
        depth: usize,
    ) -> Result<Vec<Token>, Diagnostic> {
        let argument = |token: &Token| {
            let index = definition.parameters.as_ref()?.iter().position(|p| *p == token.text)?;
            Some(&arguments[index])
        };
        let mut output: Vec<Token> = Vec::new();
        let mut body = definition.body.iter().peekable();
        let mut pastes = false;
        while let Some(token) = body.next() {
            if token.is("##") {
                pastes = true;
                continue;
            }
            let is_pasted = pastes || body.peek().is_some_and(|next| next.is("##"));
            let quoted =
                if token.is("#") { body.peek().and_then(|next| argument(next)) } else { None };
            let mut tokens = match (quoted, argument(token)) {
                (Some(tokens), _) => {
                    body.next();
                    let words: Vec<_> = tokens.iter().map(|token| &*token.text).collect();
                    vec![name.respelt(&format!("{:?}", words.join(" ")))]
                }
                (_, Some(tokens)) if is_pasted => tokens.clone(),
                (_, Some(tokens)) => self.expand(tokens, depth + 1)?,
                (_, None) => vec![name.respelt(&token.text)],
            };
            if std::mem::take(&mut pastes)
                && !tokens.is_empty()
                && let Some(left) = output.pop()
            {
                let joined = lex(&format!("{}{}", left.text, tokens[0].text), 0);
                let joined = joined.map_err(|error| Diagnostic { span: name.span, ..error })?;
                tokens.splice(..1, joined.iter().map(|token| name.respelt(&token.text)));
            }
            tokens.iter().try_for_each(|token| self.charge(token))?;
            output.extend(tokens);
        }
        Ok(output)
    }
}
