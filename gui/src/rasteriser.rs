//! Draws egui's meshes into an image without a graphics card, as its OpenGL painter would.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use eframe::egui::epaint::{ClippedPrimitive, Primitive, Vertex};
use eframe::egui::{Color32, ColorImage, ImageData, Pos2, TextureFilter, TextureId, TexturesDelta};

/// Vertices are rounded to this part of a pixel, so that triangles meet without gaps or overlaps.
const SUBPIXELS: i64 = 256;

/// Keeps the textures of one [`eframe::egui::Context`].
#[derive(Default)]
pub struct Rasteriser {
    textures: HashMap<TextureId, Texture>,
}

struct Texture {
    image: Arc<ColorImage>,
    is_smooth: bool,
}

impl Rasteriser {
    /// Takes over a pass's changes of the textures.
    pub fn update(&mut self, delta: &mut TexturesDelta) {
        for (&id, changes) in &delta.set {
            for change in changes {
                let ImageData::Color(image) = &change.image;
                match (change.pos, self.textures.get_mut(&id)) {
                    (Some([left, top]), Some(texture)) => {
                        let whole = Arc::make_mut(&mut texture.image);
                        let width = whole.width();
                        let rows = whole.pixels_mut().chunks_mut(width).skip(top);
                        for (row, part) in rows.zip(image.pixels().chunks(image.width().max(1))) {
                            row[left..][..part.len()].copy_from_slice(part);
                        }
                    }
                    _ => {
                        let is_smooth = change.options.magnification == TextureFilter::Linear;
                        self.textures.insert(id, Texture { image: image.clone(), is_smooth });
                    }
                }
            }
        }
        self.textures.retain(|id, _| !delta.free.contains(id));
        delta.clear();
    }

    pub fn texture(&self, id: TextureId) -> Option<&Arc<ColorImage>> {
        self.textures.get(&id).map(|texture| &texture.image)
    }

    /// `density` is the pixels to a point.
    pub fn draw(&self, image: &mut ColorImage, primitives: &[ClippedPrimitive], density: f32) {
        for ClippedPrimitive { clip_rect, primitive } in primitives {
            let Primitive::Mesh(mesh) = primitive else { continue };
            let Some(texture) = self.textures.get(&mesh.texture_id) else { continue };
            let clip = [0, 1].map(|axis| {
                let pixel =
                    |at: f32| (at * density).round().clamp(0.0, image.resolution()[axis] as f32);
                pixel(clip_rect.min[axis]) as i64..pixel(clip_rect.max[axis]) as i64
            });
            for corners in mesh.triangles() {
                let vertices = corners.map(|corner| mesh.vertices[corner as usize]);
                fill(image, &clip, vertices, density, texture);
            }
        }
    }
}

/// Blends a triangle into the pixels whose centres it covers.
fn fill(
    image: &mut ColorImage,
    clip: &[Range<i64>; 2],
    mut vertices: [Vertex; 3],
    density: f32,
    texture: &Texture,
) {
    let fixed =
        |at: f32| (f64::from(at * density).clamp(-1e6, 1e6) * SUBPIXELS as f64).round() as i64;
    let mut corners = vertices.map(|vertex| [fixed(vertex.pos.x), fixed(vertex.pos.y)]);
    let [a, b, c] = corners;
    let area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
    if area == 0 {
        return;
    } else if area < 0 {
        corners.swap(1, 2);
        vertices.swap(1, 2);
    }
    let (width, per_area) = (image.width(), 1.0 / area.abs() as f32);
    let [top, bottom] =
        [i64::min, i64::max].map(|pick| pick(pick(a[1], b[1]), c[1]).div_euclid(SUBPIXELS));
    for y in top.max(clip[1].start)..(bottom + 1).min(clip[1].end) {
        // Each vertex's weight at the row's first pixel, and its change from one pixel to the next.
        let mut span = clip[0].clone();
        let weights = [0, 1, 2].map(|vertex| {
            let (from, to) = (corners[(vertex + 1) % 3], corners[(vertex + 2) % 3]);
            let (across, down) = (to[0] - from[0], to[1] - from[1]);
            let first = across * (y * SUBPIXELS + SUBPIXELS / 2 - from[1])
                - down * (SUBPIXELS / 2 - from[0]);
            let change = -down * SUBPIXELS;
            // A centre that lies on a side belongs to the triangle on its right, or below it.
            let surplus = first - i64::from(change < 0 || change == 0 && across < 0);
            match change {
                1.. => span.start = span.start.max(-surplus.div_euclid(change)),
                ..0 => span.end = span.end.min(surplus.div_euclid(-change) + 1),
                0 if surplus < 0 => span.end = span.start,
                0 => {}
            }
            (first, change)
        });
        let row = &mut image.pixels_mut()[y as usize * width..][..width];
        for x in span {
            let shares = weights.map(|(first, change)| (first + change * x) as f32 * per_area);
            let mix = |part: &dyn Fn(&Vertex) -> f32| {
                (0..3).map(|it| shares[it] * part(&vertices[it])).sum::<f32>()
            };
            let texel = texture.at(Pos2::new(mix(&|it| it.uv.x), mix(&|it| it.uv.y)));
            let source =
                [0, 1, 2, 3].map(|part| texel[part] * mix(&|it| it.color[part].into()) / 255.0);
            let (pixel, kept) = (&mut row[x as usize], 1.0 - source[3] / 255.0);
            let [red, green, blue, alpha] =
                [0, 1, 2, 3].map(|it| (source[it] + f32::from(pixel[it]) * kept + 0.5) as u8);
            *pixel = Color32::from_rgba_premultiplied(red, green, blue, alpha);
        }
    }
}

impl Texture {
    fn at(&self, uv: Pos2) -> [f32; 4] {
        let [width, height] = self.image.resolution();
        let texel = |x: f32, y: f32| {
            let at = (y as usize).min(height - 1) * width + (x as usize).min(width - 1);
            self.image.pixels()[at].to_array().map(f32::from)
        };
        let (x, y) = (uv.x * width as f32, uv.y * height as f32);
        if !self.is_smooth {
            return texel(x, y);
        }
        let (left, top) = ((x - 0.5).floor(), (y - 0.5).floor());
        let between = |a: [f32; 4], b: [f32; 4], part: f32| {
            [0, 1, 2, 3].map(|it| a[it] + (b[it] - a[it]) * part)
        };
        let row = |y: f32| between(texel(left, y), texel(left + 1.0, y), x - 0.5 - left);
        between(row(top), row(top + 1.0), y - 0.5 - top)
    }
}

#[cfg(test)]
mod tests {
    use eframe::egui::{Mesh, Rect, pos2};

    use super::*;

    #[test]
    fn triangles_that_meet_cover_each_pixel_once() {
        let (mut rasteriser, mut mesh) = (Rasteriser::default(), Mesh::default());
        let image = ColorImage::filled([1, 1], Color32::WHITE).into();
        rasteriser.textures.insert(mesh.texture_id, Texture { image, is_smooth: false });
        // A fan around a pixel's centre, whose sides run through other centres.
        for (x, y) in
            [(4.5, 4.5), (0.0, 0.0), (4.5, 0.0), (9.0, 0.0), (9.0, 4.5), (9.0, 9.0), (0.0, 9.0)]
        {
            mesh.colored_vertex(pos2(x, y), Color32::from_black_alpha(100));
        }
        (1..7).for_each(|corner| mesh.add_triangle(0, corner, corner % 6 + 1));
        let mut image = ColorImage::filled([10, 10], Color32::WHITE);
        let primitive =
            ClippedPrimitive { clip_rect: Rect::EVERYTHING, primitive: Primitive::Mesh(mesh) };
        rasteriser.draw(&mut image, &[primitive], 1.0);
        for (at, pixel) in image.pixels().iter().enumerate() {
            assert_eq!(pixel.r(), if at % 10 < 9 && at / 10 < 9 { 155 } else { 255 }, "pixel {at}");
        }
    }
}
