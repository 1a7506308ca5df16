//! The faces of a cube map.

use super::Texture;
use crate::expand::fields::{max, min};
use crate::ir::{Type, Value};
use crate::ptx::Rounding;

/// A face has axes `s` and `t`, and `m` points out of it.
#[derive(Clone, Copy)]
pub struct Face<'a, 'f> {
    texture: Texture<'a, 'f>,
    /// Which axis `m` lies along, if not `z`. The first takes precedence.
    is_x: Value,
    is_y: Value,
    /// The sign bit of that coordinate.
    sign: Value,
}

impl<'a, 'f> Face<'a, 'f> {
    /// The one that a direction points at. Of equal coordinates, the last counts as the greatest.
    pub fn toward(texture: Texture<'a, 'f>, direction: [Value; 3]) -> Self {
        let (b, math) = (texture.b, texture.math());
        let [x, y, z] = direction.map(|part| math.abs(part));
        let (is_x, is_y) = (b.and(math.lt(y, x), math.lt(z, x)), math.lt(z, y));
        let face = Self { texture, is_x, is_y, sign: math.literal(0) };
        Self { sign: b.select(math.lt(face.pick(direction), 0.0), math.literal(-0.0), 0), ..face }
    }

    pub fn number(self) -> Value {
        let b = self.texture.b;
        b.add(self.pick([0, 2, 4].map(|first| b.literal(Type::B32, first))), b.shr_unsigned(self.sign, 31))
    }

    /// The point where a direction meets it, and the gradients of that point, in normalized coordinates.
    pub fn project(self, direction: [Value; 3], gradients: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let math = self.texture.math();
        let [s, t, m] = self.on_face(direction);
        let point = [s, t].map(|part| math.div(part, m));
        let slopes = |&gradient| {
            let [ds, dt, dm] = self.on_face(gradient);
            let slope = |change, at| math.mul(math.div(math.sub(change, math.mul(at, dm)), m), 0.5);
            [slope(ds, point[0]), slope(dt, point[1])]
        };
        let gradients = gradients.as_chunks().0.iter().flat_map(slopes).collect();
        (point.map(|part| math.mul(math.add(part, 1.0), 0.5)).into(), gradients)
    }

    /// The column, the row and the face of the texel that stands for one that may be just past an edge.
    pub fn across_edge(self, texel: [Value; 2], size: Value) -> [Value; 3] {
        let (texture, b) = (self.texture, self.texture.b);
        let last = b.sub(size, 1);
        // In half texels from the cube's centre.
        let [s, t] = texel.map(|index| texture.float_of(b.sub(b.shl(index, 1), last)));
        let centre = self.in_space([s, t, texture.float_of(size)]);
        let face = Self::toward(texture, centre);
        let [s, t, _] = face.on_face(centre);
        let [column, row] = [s, t].map(|part| {
            let index = b.shr_signed(b.add(texture.integer_of(part, Rounding::Zero), size), 1);
            min(b, max(b, index, 0, true), last, true)
        });
        [column, row, face.number()]
    }

    fn on_face(self, [x, y, z]: [Value; 3]) -> [Value; 3] {
        let (math, signed) = (self.texture.math(), |part| self.texture.b.xor(part, self.sign));
        [
            self.pick([signed(math.neg(z)), x, signed(x)]),
            self.pick([math.neg(y), signed(z), math.neg(y)]),
            signed(self.pick([x, y, z])),
        ]
    }

    fn in_space(self, [s, t, m]: [Value; 3]) -> [Value; 3] {
        let (math, signed) = (self.texture.math(), |part| self.texture.b.xor(part, self.sign));
        [
            self.pick([signed(m), s, signed(s)]),
            self.pick([math.neg(t), signed(m), math.neg(t)]),
            self.pick([signed(math.neg(s)), signed(t), signed(m)]),
        ]
    }

    /// The one for its axis.
    fn pick(self, [x, y, z]: [Value; 3]) -> Value {
        let b = self.texture.b;
        b.select(self.is_x, x, b.select(self.is_y, y, z))
    }
}
