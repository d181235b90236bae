"""Several assays, from the first screen to what each adds."""

import biofs as bf


async def test_blocks_are_opened_budgeted_and_scored(session):
    for seed, name in enumerate(("rna", "protein")):
        adata = bf.datasets.simulate(48, 30, 3, shift=1.2, rng=0)
        adata.X = adata.X[:, ::-1] if seed else 2 ** (8 + adata.X + bf.datasets.simulate(48, 30, 0, rng=1).X)
        adata.write_h5ad(f"{name}.h5ad")
    async with session() as user:
        await user.fill("rna=rna.h5ad + protein=protein.h5ad", "#data")
        await user.press("enter")
        assert "keeps its own scale" in user.reads("#design")
        user.screen.query_one("#method").value = "forward"
        await user.fill("rna=1, protein=2", "#budget")
        await user.press("enter", "8")
        assert [row[:4] for row in user.rows("#block-scores")] == [
            ["rna", "30", "48", "1"],
            ["protein", "30", "48", "2"],
        ]
        assert [row[0] for row in user.rows("#block-markers")] == ["protein:", "protein:", "rna:"]
        await user.press("e")
        table = bf.get.blocks(user.screen.run.adata)
        assert f"{table['loss']['protein']:+.2f}" in user.rows("#block-scores")[1]
        assert "blocks together" in user.reads("#block-verdict")
        for key in "1237":
            await user.press(key)
            assert "prot" in user.sees("ContentSwitcher")
