//! The manual, which is built into the program.

use std::sync::LazyLock;

use eframe::egui::{self, Align, CentralPanel, Panel, ScrollArea, TextEdit, Ui};

use super::markdown::{Section, sections};

/// A search shows no more sections.
const MOST_FOUND: usize = 12;

macro_rules! pages {
    ($($name:literal),+) => {
        [$(($name, sections(include_str!(concat!("../../../docs/", $name, ".md"))))),+]
    };
}

static PAGES: LazyLock<[(&str, Vec<Section>); 13]> = LazyLock::new(|| {
    pages![
        "language",
        "gui",
        "judging",
        "tutorial",
        "recipes",
        "studies",
        "files",
        "tables",
        "time",
        "command-line",
        "scheduling",
        "clusters",
        "gpus"
    ]
});

#[derive(Default)]
pub struct HelpState {
    pub is_open: bool,
    page: usize,
    search: String,
    /// Whether the search has been given the keys since the manual was opened.
    has_had_focus: bool,
}

impl HelpState {
    /// By the stem of its file.
    pub fn open_page(&mut self, name: &str) {
        let page = PAGES.iter().position(|page| page.0 == name).unwrap_or(0);
        *self = HelpState { is_open: true, page, ..HelpState::default() };
    }
}

pub fn show(ui: &mut Ui, HelpState { is_open, page, search, has_had_focus }: &mut HelpState) {
    *has_had_focus &= *is_open;
    if !*is_open {
        return;
    }
    let screen = ui.ctx().content_rect();
    let size = egui::vec2(760.0, 560.0).min(screen.size() - egui::vec2(60.0, 130.0));
    let window = egui::Window::new("Manual").open(is_open).collapsible(false).default_size(size);
    window.default_pos(screen.right_top() + egui::vec2(-size.x - 30.0, 44.0)).show(
        ui.ctx(),
        |ui| {
            let mut wanted = None;
            Panel::left("contents").resizable(false).exact_size(190.0).show(ui, |ui| {
                let field = ui.add(TextEdit::singleline(search).hint_text("Search"));
                if !*has_had_focus && !ui.is_sizing_pass() {
                    field.request_focus();
                    *has_had_focus = true;
                }
                field.accessible_name("Search the manual");
                ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
                    for (index, (_, sections)) in PAGES.iter().enumerate() {
                        if ui.selectable_label(*page == index, &sections[0].title).clicked() {
                            (*page, wanted) = (index, Some(0));
                        }
                        for (place, section) in
                            sections.iter().enumerate().skip(1).filter(|_| *page == index)
                        {
                            let item = egui::Button::selectable(
                                false,
                                egui::RichText::new(format!("    {}", section.title)).weak(),
                            );
                            if ui.add(item.small()).clicked() {
                                wanted = Some(place);
                            }
                        }
                    }
                });
            });
            if wanted.is_some() {
                search.clear();
            }
            let words = search.trim().to_lowercase();
            CentralPanel::default_margins().show(ui, |ui| {
                ScrollArea::vertical().id_salt((*page, &words)).auto_shrink(false).show(ui, |ui| {
                    if !words.is_empty() {
                        return found(ui, &words);
                    }
                    for (place, section) in PAGES[*page].1.iter().enumerate() {
                        let heading = section.show(ui, "");
                        if wanted == Some(place) {
                            heading.scroll_to_me(Some(Align::TOP));
                        }
                    }
                });
            });
        },
    );
}

fn found(ui: &mut Ui, words: &str) {
    let all =
        PAGES.iter().flat_map(|(_, sections)| sections.iter().map(|it| (&sections[0].title, it)));
    let mut found: Vec<_> = all.filter(|(_, section)| section.mentions(words)).collect();
    found.sort_by_key(|(_, section)| !section.title.to_lowercase().contains(words));
    ui.weak(match found.len() {
        0 => "The manual does not have these words.".into(),
        count @ ..=MOST_FOUND => format!("In {}", camelot_run::words::count(count, "section")),
        count => format!("The first {MOST_FOUND} of {count} sections"),
    });
    for (page, section) in found.into_iter().take(MOST_FOUND) {
        ui.separator();
        ui.weak(page);
        section.show(ui, words);
    }
}
