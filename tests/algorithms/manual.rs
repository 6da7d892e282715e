//! The manual's tables follow the catalogue.

use collecta::algorithms::catalogue;

#[test]
fn every_entry_has_its_row_under_its_collective() {
    let page = include_str!("../../docs/algorithms.md");
    for algorithm in catalogue() {
        let heading_word = format!("`{}`", algorithm.collective());
        let row = format!(
            "| `{algorithm}` | {} | {} | {} |",
            algorithm.summary(),
            algorithm.restrictions(),
            algorithm.cost_formula()
        );
        let mut sections = page.split("\n### ").filter_map(|section| section.split_once('\n'));
        let listed =
            sections.any(|(heading, body)| heading.contains(&heading_word) && body.contains(&row));
        assert!(listed, "docs/algorithms.md lacks, under {heading_word}:\n{row}");
    }
}
