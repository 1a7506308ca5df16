//! Holds the products of a block back until something needs their results or ends their stretch, and then joins them.

use super::loads::Loads;
use super::product::Product;
use super::{ends_stretch, source};
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The greatest K of a joined product, in tiles. Its converted multiplicands should stay in the cache.
const MAX_DEPTH: usize = 16;

/// Products get no deeper once they wait with this many tiles in slots, as each warp's frame must hold them all.
const MAX_HELD_TILES: usize = 32;

pub fn join_products(function: &mut Function, block: Block, uses: &SecondaryMap<Value, u32>) {
    let mut rest = std::mem::take(&mut function[block].body).into_iter().peekable();
    let (mut body, mut held, mut loads) = (Vec::new(), Held::default(), Loads::default());
    while let Some(value) = rest.next() {
        if let Some(mut product) = Product::at(function, value) {
            while let Some((meet, index)) = rest.peek().and_then(|&output| source(function, output))
                && meet == value
            {
                product.d[index] = rest.next();
            }
            let in_slots = Vec::from_iter(
                product.a.iter().chain(&product.b).copied().filter(|&tile| !loads.gave(function, tile)),
            );
            if let Some(refused) = held.add(product, uses, |tile| loads.gave(function, tile)) {
                std::mem::take(&mut held).release(function, &mut body, &loads);
                held.put(held.products.len(), refused);
            }
            held.tiles_in_slots.extend(in_slots);
            held.place = body.len();
            continue;
        }
        let is_last = ends_stretch(function, value);
        if is_last || held.gives_any(&function[value].args) {
            std::mem::take(&mut held).release(function, &mut body, &loads);
        }
        if is_last {
            loads = Loads::default();
        } else {
            loads.note(function, value);
        }
        body.push(value);
    }
    held.release(function, &mut body, &loads);
    function[block].body = body;
}

/// Products of which none reads another's results.
#[derive(Default)]
struct Held {
    products: Vec<Product>,
    /// The index of the product that gives each result.
    givers: FxHashMap<Value, usize>,
    /// The most steps that any has.
    steps: usize,
    tiles_in_slots: FxHashSet<Value>,
    /// Where in the block the last one was.
    place: usize,
}

impl Held {
    fn gives_any(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.givers.contains_key(value))
    }

    /// Holds a product too, on its own or as another's next step. Gives it back if neither will do.
    fn add(
        &mut self,
        product: Product,
        uses: &SecondaryMap<Value, u32>,
        is_loaded: impl Fn(Value) -> bool,
    ) -> Option<Product> {
        if self.gives_any(&product.a) || self.gives_any(&product.b) {
            return Some(product);
        }
        if !self.gives_any(&product.c) {
            self.put(self.products.len(), product);
            return None;
        }
        // One step in slots would keep all the others there.
        let loaded = |it: &Product| [&it.a, &it.b].map(|tiles| tiles.iter().copied().all(&is_loaded));
        if let Some(&index) = self.givers.get(&product.c[0])
            && product.c.iter().all(|&sum| uses[sum] == 1)
            && loaded(&self.products[index]) == loaded(&product)
            && let Some(joined) = self.products[index].before(&product)
            && joined.op.depth_of_a() <= MAX_DEPTH
            && (joined.op.steps <= self.steps || self.tiles_in_slots.len() < MAX_HELD_TILES)
        {
            self.put(index, joined);
            return None;
        }
        Some(product)
    }

    /// Replaces the product with this index, or adds the next.
    fn put(&mut self, index: usize, product: Product) {
        self.givers.extend(product.d.iter().flatten().map(|&result| (result, index)));
        self.steps = self.steps.max(product.op.steps);
        match self.products.get_mut(index) {
            Some(place) => *place = product,
            None => self.products.push(product),
        }
    }

    /// Joins the products, and puts them in the block.
    fn release(mut self, function: &mut Function, body: &mut Vec<Value>, loads: &Loads) {
        // Kernels go through their rows and columns in many orders, some of which zigzag.
        let (mut rows, mut columns) = (FxHashMap::default(), FxHashMap::default());
        let number = |numbers: &mut FxHashMap<Vec<Value>, usize>, tiles: &[Value]| {
            let next = numbers.len();
            *numbers.entry(tiles.into()).or_insert(next)
        };
        self.products.sort_by_cached_key(|it| (number(&mut rows, &it.a), number(&mut columns, &it.b)));
        let mut instructions = Vec::new();
        for mut product in join_neighbours(join_neighbours(self.products, Product::beside), Product::above) {
            loads.hand_to(function, &mut product);
            instructions.extend(product.write(function));
        }
        if !instructions.is_empty() {
            body.splice(self.place..self.place, instructions);
        }
    }
}

/// Joins each product with the one that follows it, for as long as `join` can.
fn join_neighbours(products: Vec<Product>, join: fn(&Product, &Product) -> Option<Product>) -> Vec<Product> {
    let mut joined: Vec<Product> = Vec::new();
    for product in products {
        if let Some(last) = joined.last_mut()
            && let Some(both) = join(last, &product)
        {
            *last = both;
        } else {
            joined.push(product);
        }
    }
    joined
}
