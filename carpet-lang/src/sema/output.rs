//! `printf` and its kin.

use super::names::Term;
use super::{Checked, Checker};
use crate::ir::action::{Action, Piece, Sink, Stream, Text};
use crate::ir::conversion::{Conversion, NumberConversion, TextConversion};
use crate::ir::{Expr, Ty};
use crate::source::Span;
use crate::syntax::ast;

pub const FUNCTIONS: &str =
    "printf fprintf sprintf snprintf puts fputs putchar fputc strcpy strcat fopen fclose fflush";

const READERS: &str =
    "scanf fscanf fread fgets fgetc getc getchar system popen getenv remove rename";

impl Checker<'_> {
    pub(super) fn output_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Term>> {
        let stdout = Sink::Stream(Stream::Stdout);
        match (name, arguments) {
            ("printf", [format, values @ ..]) => self.print(stdout, format, values, span)?,
            ("fprintf", [stream, format, values @ ..]) => {
                let sink = Sink::Stream(self.stream(stream)?);
                self.print(sink, format, values, span)?;
            }
            ("sprintf", [buffer, format, values @ ..])
            | ("snprintf", [buffer, _, format, values @ ..]) => {
                let buffer = self.buffer(buffer)?;
                self.print(buffer, format, values, span)?;
            }
            ("puts", [text]) => {
                let pieces = vec![self.whole_text(text)?, Piece::Literal(b"\n".into())];
                self.act(Action::Print(stdout, pieces), vec![], span);
            }
            ("fputs", [text, stream]) => {
                let (pieces, stream) = (vec![self.whole_text(text)?], self.stream(stream)?);
                self.act(Action::Print(Sink::Stream(stream), pieces), vec![], span);
            }
            ("strcpy" | "strcat", [target, text]) => {
                let buffer = self.buffer(target)?;
                let kept = if name == "strcat" { Some(self.whole_text(target)?) } else { None };
                let pieces = kept.into_iter().chain([self.whole_text(text)?]).collect();
                self.act(Action::Print(buffer, pieces), vec![], span);
            }
            ("putchar", [letter]) | ("fputc", [letter, _]) => {
                let letter = self.number(letter)?.to(Ty::I32);
                let stream =
                    arguments.get(1).map_or(Ok(Stream::Stdout), |stream| self.stream(stream))?;
                let pieces = vec![Piece::Number(NumberConversion::character())];
                self.act(Action::Print(Sink::Stream(stream), pieces), vec![letter], span);
            }
            ("fopen", [file, mode]) => {
                let (file, mode_text) = (self.text(file)?, self.literal(mode)?);
                return match mode_text.first() {
                    Some(&first @ (b'w' | b'a')) => {
                        Ok(Some(Term::OpenFile { name: file, append: first == b'a' }))
                    }
                    _ => {
                        Err(self.error(mode.span, "a model cannot read files: use \"w\" or \"a\""))
                    }
                };
            }
            ("fclose", [stream]) => {
                let stream = self.stream(stream)?;
                self.act(Action::Close(stream), vec![], span);
            }
            ("fflush", [stream]) => drop(self.term(stream)?),
            _ if FUNCTIONS.split(' ').any(|known| known == name) => {
                return Err(self.error(span, format!("the wrong number of arguments for `{name}`")));
            }
            _ if READERS.split(' ').any(|known| known == name) => {
                let message =
                    format!("CARPET has no `{name}`: a model reads no file and starts no program");
                return Err(self.error_with(
                    span,
                    message,
                    "use `--load` or `--series`".to_owned(),
                ));
            }
            _ => return Ok(None),
        }
        Ok(Some(Term::Number(Expr::int(0, span))))
    }

    pub(super) fn stream(&mut self, argument: &ast::Expr) -> Checked<Stream> {
        match self.term(argument)? {
            Term::Stream(stream) => Ok(stream),
            _ => Err(self.error(argument.span, "expected a `FILE *`")),
        }
    }

    pub(super) fn assign_stream(&mut self, stream: Stream, source: &ast::Expr) -> Checked<Term> {
        match (self.term(source)?, stream) {
            (Term::OpenFile { name, append }, Stream::Variable(_)) if self.draws.is_some() => {
                self.act(Action::Open { stream, name, append }, vec![], source.span);
            }
            (Term::Number(null), _) if null.bits() == Some(0) => {
                self.act(Action::Close(stream), vec![], source.span);
            }
            _ => {
                return Err(
                    self.error(source.span, "a `FILE *` can be set only by `fopen`, in a block")
                );
            }
        }
        Ok(Term::Stream(stream))
    }

    pub(super) fn text(&mut self, argument: &ast::Expr) -> Checked<Text> {
        match self.term(argument)? {
            Term::Text(text) => Ok(Text::Literal(text)),
            Term::Object(array)
                if array.shape == [self.model.variables[array.variable].length]
                    && self.model.variables[array.variable].ty == Ty::I8 =>
            {
                Ok(Text::Buffer(array.variable))
            }
            _ => Err(self.error(argument.span, "expected a string")),
        }
    }

    pub(super) fn literal(&mut self, argument: &ast::Expr) -> Checked<Vec<u8>> {
        match self.term(argument)? {
            Term::Text(text) => Ok(text),
            _ => Err(self.error(argument.span, "expected a string in quotes")),
        }
    }

    fn buffer(&mut self, argument: &ast::Expr) -> Checked<Sink> {
        let Text::Buffer(buffer) = self.text(argument)? else {
            return Err(self.error(argument.span, "expected a `char` array with no first value"));
        };
        Ok(Sink::Buffer(buffer))
    }

    fn whole_text(&mut self, argument: &ast::Expr) -> Checked<Piece> {
        Ok(Piece::Text(TextConversion::whole(), self.text(argument)?))
    }

    fn print(
        &mut self,
        sink: Sink,
        format: &ast::Expr,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<()> {
        let text = self.literal(format)?;
        let (mut pieces, mut values, mut arguments) = (Vec::new(), Vec::new(), arguments.iter());
        let mut rest = &text[..];
        while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
            pieces.push(Piece::Literal(rest[..percent].into()));
            let Some((conversion, after)) = Conversion::parse(&rest[percent + 1..]) else {
                let help =
                    "conversions are d i u o x X c s f e g a and %, up to 999 wide".to_owned();
                return Err(self.error_with(format.span, "this format is not valid", help));
            };
            let letter = char::from(rest[rest.len() - after.len() - 1]);
            rest = after;
            let mut next_argument = |checker: &mut Self| {
                let lack = "the format needs more arguments";
                arguments.next().ok_or_else(|| checker.error(format.span, lack))
            };
            let (conversion, argument) = match conversion {
                Conversion::Percent => {
                    pieces.push(Piece::Literal(b"%".into()));
                    continue;
                }
                Conversion::Text(conversion) => {
                    let argument = next_argument(self)?;
                    pieces.push(Piece::Text(conversion, self.text(argument)?));
                    continue;
                }
                Conversion::Number(conversion) => (conversion, next_argument(self)?),
            };
            let ty = conversion.ty();
            let value = self.after(&mut values, |checker| checker.number(argument))?;
            if value.ty.is_float() != ty.is_float() {
                self.warn(
                    argument.span,
                    format!("this `{}` is converted for `%{letter}`", value.ty),
                );
            }
            values.push(value.to(ty));
            pieces.push(Piece::Number(conversion));
        }
        pieces.push(Piece::Literal(rest.into()));
        for unused in arguments {
            self.warn(unused.span, "the format does not print this");
            self.after(&mut values, |checker| checker.term(unused))?;
        }
        self.act(Action::Print(sink, pieces), values, span);
        Ok(())
    }
}
