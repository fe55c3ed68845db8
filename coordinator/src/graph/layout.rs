//! Lays a directed graph out in columns, from left to right, so that few edges cross and none runs under a node.

/// The room that a node takes in its column, and that an edge takes where it passes through one.
pub const NODE_ROOM: f64 = 54.0;
const EDGE_ROOM: f64 = 14.0;
const SWEEPS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub column: usize,
    /// Of its middle, from the top.
    pub y: f64,
}

pub struct Layout {
    pub nodes: Vec<Spot>,
    /// For each edge, a spot in every column from its tail to its head. One that closes a cycle runs leftward.
    pub edges: Vec<Vec<Spot>>,
    pub columns: usize,
    pub height: f64,
}

/// `edges` join two different nodes of `count`.
pub fn lay_out(count: usize, edges: &[(usize, usize)]) -> Layout {
    let mut columns = columns_of(count, edges);
    // Beyond the nodes, each further slot is a place where an edge passes.
    let mut paths: Vec<Vec<usize>> = Vec::new();
    for &(from, to) in edges {
        let (first, last) = (columns[from], columns[to]);
        let mut passed: Vec<_> = (first.min(last) + 1..first.max(last)).collect();
        if first > last {
            passed.reverse();
        }
        paths.push([from].into_iter().chain(columns.len()..columns.len() + passed.len()).chain([to]).collect());
        columns.extend(passed);
    }
    let mut beside = vec![Vec::new(); columns.len()];
    for pair in paths.iter().flat_map(|path| path.windows(2)) {
        beside[pair[0]].push(pair[1]);
        beside[pair[1]].push(pair[0]);
    }
    let mut stacks = vec![Vec::new(); columns.iter().max().map_or(0, |last| last + 1)];
    columns.iter().enumerate().for_each(|(slot, column)| stacks[*column].push(slot));

    let room = |slot| if slot < count { NODE_ROOM } else { EDGE_ROOM };
    let mut y = vec![0.0_f64; columns.len()];
    for sweep in 0..2 * SWEEPS {
        let is_rightward = sweep % 2 == 0;
        for step in 0..stacks.len() {
            let column = if is_rightward { step } else { stacks.len() - 1 - step };
            // Each wants to be level with its neighbours in the column that was placed before.
            let wish = |slot: &usize| {
                let earlier = beside[*slot].iter().filter(|other| (columns[**other] < column) == is_rightward);
                let (sum, number) =
                    earlier.fold((0.0, 0.0_f64), |(sum, number), other| (sum + y[*other], number + 1.0));
                (*slot, if number > 0.0 { sum / number } else { y[*slot] })
            };
            let mut wishes: Vec<(usize, f64)> = stacks[column].iter().map(wish).collect();
            wishes.sort_by(|one, other| one.1.total_cmp(&other.1));
            stacks[column] = wishes.iter().map(|(slot, _)| *slot).collect();
            let middles = spread(wishes.iter().map(|(slot, wish)| (*wish, room(*slot))));
            stacks[column].iter().zip(middles).for_each(|(slot, middle)| y[*slot] = middle);
        }
    }
    let top = y.iter().copied().fold(f64::INFINITY, f64::min) - NODE_ROOM / 2.0;
    let spot = |slot: usize| Spot { column: columns[slot], y: (y[slot] - top).round() };
    Layout {
        nodes: (0..count).map(spot).collect(),
        edges: paths.iter().map(|path| path.iter().copied().map(spot).collect()).collect(),
        columns: stacks.len(),
        height: (0..y.len()).map(|slot| spot(slot).y + NODE_ROOM / 2.0).fold(0.0, f64::max),
    }
}

/// The middles nearest to those wished for, in order, with room for each. Those that would overlap move as a block.
fn spread(wishes: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let (mut packed, mut bottom) = (Vec::new(), 0.0);
    // Each block has the sum of its members' wishes to shift, and their number.
    let mut blocks: Vec<(f64, usize)> = Vec::new();
    let shift = |(sum, members): (f64, usize)| sum / members as f64;
    for (wish, room) in wishes {
        packed.push(bottom + room / 2.0);
        let mut block = (wish - bottom - room / 2.0, 1);
        bottom += room;
        while let Some(above) = blocks.pop_if(|above| shift(*above) > shift(block)) {
            block = (above.0 + block.0, above.1 + block.1);
        }
        blocks.push(block);
    }
    let shifts = blocks.into_iter().flat_map(|block| std::iter::repeat_n(shift(block), block.1));
    packed.iter().zip(shifts).map(|(middle, shift)| middle + shift).collect()
}

fn columns_of(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let order = flow_order(count, edges);
    let mut turn = vec![0; count];
    order.iter().enumerate().for_each(|(place, node)| turn[*node] = place);
    let (mut before, mut after) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for &(from, to) in edges {
        let (first, second) = if turn[from] < turn[to] { (from, to) } else { (to, from) };
        before[second].push(first);
        after[first].push(second);
    }
    let mut columns = vec![0; count];
    for &node in &order {
        columns[node] = before[node].iter().map(|other| columns[*other] + 1).max().unwrap_or(0);
    }
    // An input belongs beside what reads it, not at the far left.
    for &node in order.iter().rev().filter(|node| before[**node].len() <= after[**node].len()) {
        columns[node] = after[node].iter().map(|other| columns[*other] - 1).min().unwrap_or(columns[node]);
    }
    columns
}

/// An order in which every edge runs forward, but for those that close a cycle.
fn flow_order(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut unfollowed = vec![Vec::new(); count];
    edges.iter().for_each(|(from, to)| unfollowed[*from].push(*to));
    let (mut order, mut is_seen, mut path) = (Vec::new(), vec![false; count], Vec::new());
    for root in 0..count {
        path.extend((!std::mem::replace(&mut is_seen[root], true)).then_some(root));
        while let Some(&node) = path.last() {
            match unfollowed[node].pop() {
                Some(next) => path.extend((!std::mem::replace(&mut is_seen[next], true)).then_some(next)),
                None => order.extend(path.pop()),
            }
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_overlaps_and_only_cycles_run_leftward() {
        let mut random = fastrand::Rng::with_seed(7);
        for round in 0..300 {
            let (count, has_cycles) = (random.usize(1..25), round % 2 == 0);
            let pairs: Vec<_> =
                (0..random.usize(0..50)).map(|_| (random.usize(..count), random.usize(..count))).collect();
            let edges: Vec<_> = pairs.into_iter().filter(|(from, to)| from < to || has_cycles && from > to).collect();
            let layout = lay_out(count, &edges);
            for (path, (from, to)) in layout.edges.iter().zip(&edges) {
                assert_eq!([path[0], path[path.len() - 1]], [layout.nodes[*from], layout.nodes[*to]]);
                assert!(path.windows(2).all(|pair| pair[0].column.abs_diff(pair[1].column) == 1));
                assert!(has_cycles || path[0].column < path[1].column);
            }
            let passing = layout.edges.iter().flat_map(|path| &path[1..path.len() - 1]);
            for (place, node) in layout.nodes.iter().enumerate() {
                let is_clear =
                    |other: &Spot, room: f64| other.column != node.column || (other.y - node.y).abs() >= room - 1.0;
                assert!(layout.nodes[..place].iter().all(|other| is_clear(other, NODE_ROOM)));
                assert!(passing.clone().all(|other| is_clear(other, NODE_ROOM / 2.0)));
                assert!((0.0..layout.height).contains(&node.y));
            }
        }
    }
}
