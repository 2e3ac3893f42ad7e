//! Of many things that together bring something about, the few that it needs.

/// A part of `items`, in their order, for which `shows` still holds and from which no single one can go. It must
/// hold for the whole. One culprit among n takes about 2 log n trials.
pub fn needed<T: Clone, E>(items: &[T], mut shows: impl FnMut(&[T]) -> Result<bool, E>) -> Result<Vec<T>, E> {
    let mut kept = items.to_vec();
    let mut size = kept.len().div_ceil(2);
    while size > 0 {
        let mut start = 0;
        while start < kept.len() {
            let end = (start + size).min(kept.len());
            let without = [&kept[..start], &kept[end..]].concat();
            if shows(&without)? { kept = without } else { start = end }
        }
        size = if size == 1 { 0 } else { size.min(kept.len()).div_ceil(2) };
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_keeps_exactly_the_culprits() {
        let items: Vec<u32> = (0..37).collect();
        for culprits in [vec![], vec![0], vec![36], vec![3, 20], vec![5, 6, 30]] {
            let shows = |some: &[u32]| Ok::<_, ()>(culprits.iter().all(|it| some.contains(it)));
            assert_eq!(super::needed(&items, shows), Ok(culprits.clone()));
        }
    }
}
