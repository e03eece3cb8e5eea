//! Shows the Markdown that the manual is written in.

use eframe::egui::text::LayoutJob;
use eframe::egui::{self, Label, RichText, TextFormat, TextStyle, Ui};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::highlight::highlighted;
use crate::theme::accent;

/// A heading with what follows it, up to the next.
#[derive(Default)]
pub struct Section {
    pub title: String,
    is_main: bool,
    blocks: Vec<Block>,
    /// All its text, in lower case.
    words: String,
}

enum Block {
    Paragraph(Vec<Span>),
    /// With whether it is CARPET.
    Code(String, bool),
    /// With whether it is the table's head.
    Row(Vec<Vec<Span>>, bool),
}

struct Span {
    text: String,
    is_code: bool,
    is_strong: bool,
}

pub fn sections(markdown: &str) -> Vec<Section> {
    let (mut sections, mut spans, mut cells) = (Vec::<Section>::new(), Vec::new(), Vec::new());
    let (mut is_strong, mut is_picture, mut is_carpet, mut number) = (false, false, false, None);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            sections.push(Section { is_main: level == HeadingLevel::H1, ..Section::default() });
        }
        let Some(section) = sections.last_mut() else { continue };
        let mut add = |text: &str, is_code| {
            section.words += &text.to_lowercase();
            spans.push(Span { text: text.into(), is_code, is_strong })
        };
        match event {
            Event::Text(text) if !is_picture => add(&text, false),
            Event::Code(text) => add(&text, true),
            Event::SoftBreak | Event::HardBreak => add(" ", false),
            Event::Start(Tag::List(first)) => number = first,
            Event::Start(Tag::Item) => {
                add(&number.map_or("•  ".into(), |number| format!("{number}.  ")), false);
                number = number.map(|number| number + 1);
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => is_strong = !is_strong,
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => is_picture = !is_picture,
            Event::Start(Tag::CodeBlock(kind)) => {
                is_carpet =
                    matches!(kind, CodeBlockKind::Fenced(it) if it.split(' ').next() == Some("c"))
            }
            Event::End(TagEnd::Heading(_)) => {
                section.title = spans.drain(..).map(|it| it.text).collect()
            }
            Event::End(TagEnd::CodeBlock) => {
                let code: String = spans.drain(..).map(|span| span.text).collect();
                section.blocks.push(Block::Code(code.trim_end().into(), is_carpet));
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item) if !spans.is_empty() => {
                section.blocks.push(Block::Paragraph(std::mem::take(&mut spans)))
            }
            Event::End(TagEnd::TableCell) => cells.push(std::mem::take(&mut spans)),
            Event::End(end @ (TagEnd::TableHead | TagEnd::TableRow)) => section
                .blocks
                .push(Block::Row(std::mem::take(&mut cells), end == TagEnd::TableHead)),
            _ => {}
        }
    }
    sections
}

impl Section {
    /// `words` are in lower case.
    pub fn mentions(&self, words: &str) -> bool {
        self.words.contains(words)
    }

    /// It marks `words`, which are in lower case. Gives the heading.
    pub fn show(&self, ui: &mut Ui, words: &str) -> egui::Response {
        ui.add_space(8.0);
        let heading = ui.label(RichText::new(&self.title).strong().size(if self.is_main {
            21.0
        } else {
            16.0
        }));
        for block in &self.blocks {
            match block {
                Block::Paragraph(spans) => paragraph(ui, spans, (words, false)),
                Block::Code(code, is_carpet) => {
                    let well =
                        egui::Frame::new().fill(ui.visuals().extreme_bg_color).inner_margin(6);
                    well.show(ui, |ui| {
                        ui.set_width(ui.available_width());
                        match is_carpet {
                            true => ui.add(Label::new(highlighted(ui, code, &[])).wrap()),
                            false => ui.add(Label::new(RichText::new(code).monospace()).wrap()),
                        }
                    });
                }
                Block::Row(cells, is_head) => {
                    ui.columns(cells.len(), |columns| {
                        for (ui, spans) in columns.iter_mut().zip(cells) {
                            ui.vertical(|ui| paragraph(ui, spans, (words, *is_head)));
                        }
                    });
                    ui.add(egui::Separator::default().spacing(0.0));
                }
            }
        }
        heading
    }
}

fn paragraph(ui: &mut Ui, spans: &[Span], (words, is_head): (&str, bool)) {
    let mut job = LayoutJob::default();
    for Span { text, is_code, is_strong } in spans {
        let (style, colour) = match is_code {
            true => (TextStyle::Monospace, accent(ui, 5)),
            false if *is_strong || is_head => (TextStyle::Body, ui.visuals().strong_text_color()),
            false => (TextStyle::Body, ui.visuals().text_color()),
        };
        let format = TextFormat::simple(style.resolve(ui.style()), colour);
        let marked = TextFormat { background: accent(ui, 1).gamma_multiply(0.3), ..format.clone() };
        let (lower, mut end) = (text.to_ascii_lowercase(), 0);
        for (start, found) in lower.match_indices(words).filter(|_| !words.is_empty()) {
            job.append(&text[end..start], 0.0, format.clone());
            end = start + found.len();
            job.append(&text[start..end], 0.0, marked.clone());
        }
        job.append(&text[end..], 0.0, format);
    }
    ui.add(Label::new(job).wrap());
}
