//! Text as coverage of pixels.

use ab_glyph::{Font, FontRef, ScaleFont, point};

/// One line of text. Its capitals and digits are centred on half its height.
pub struct TextLine {
    pub size: [usize; 2],
    /// Row by row, from 0 for paper to 255 for ink.
    pub coverage: Vec<u8>,
}

impl TextLine {
    /// Shrinks from `height` as far as it must to stay within `widest`.
    pub fn new(text: &str, height: usize, widest: usize) -> TextLine {
        let font = FontRef::try_from_slice(font()).expect("the built-in font is sound");
        let glyphs = || text.chars().map(|character| font.glyph_id(character));
        let natural_width: f32 =
            glyphs().map(|id| font.as_scaled(height as f32).h_advance(id)).sum();
        let shrinking = (widest as f32 / natural_width).min(1.0);
        let font = font.as_scaled(height as f32 * shrinking);
        let size @ [width, height] = [(natural_width * shrinking).ceil() as usize, height * 5 / 4];

        let mut coverage = vec![0u8; width * height];
        let mut pen = point(0.0, (height as f32 / 2.0 + font.scale.y * 0.31).round());
        for id in glyphs() {
            if let Some(outline) = font.outline_glyph(id.with_scale_and_position(font.scale, pen)) {
                let corner = outline.px_bounds().min;
                outline.draw(|x, y, share| {
                    let x = (corner.x as isize + x as isize) as usize;
                    let y = (corner.y as isize + y as isize) as usize;
                    if x < width && y < height {
                        let pixel = &mut coverage[y * width + x];
                        *pixel = pixel.saturating_add((share * 255.0) as u8);
                    }
                });
            }
            pen.x += font.h_advance(id);
        }
        TextLine { size, coverage }
    }
}

/// DejaVu Sans, in which legends are set, so that no system font is needed.
pub fn font() -> &'static [u8] {
    dejavu::sans::regular()
}
