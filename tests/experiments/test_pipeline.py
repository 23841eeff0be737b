import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from diffpalm import cli, pipeline
from diffpalm.artifacts.models import load_generator, save_model
from diffpalm.composer import CONFIGS

EXPERIMENT = """
# @package _global_
train_identities: 1-6
test_identities: 7-12
generator: train
stages:
  train_diffusion: {size: 32, model: {widths: [32]}, steps: 2, batch_size: 2}
  generate: {ids: 4, samples: 2, steps: 2}
  train_recog: {size: 64, backbone: {widths: [8, 8, 16, 16]}, parts: 2, steps: 4, batch_size: 8}
  refine: {steps: 2, batch_size: 8}
  fine_tune: {steps: 2, batch_size: 8}
  evaluate: {resamples: 0}
arms:
  - {label: "=real | 100%", real: true, paper: 0.5}
  - {label: tuned, refine: true, fine_tune: true, stages: {generate: {K: 200, prior: joint}}}
"""


def test_a_new_ablation_is_one_file_and_its_stages_are_reused(run, strangers, tmp_path):
    (tmp_path / "mine" / "experiment").mkdir(parents=True)
    (tmp_path / "mine" / "experiment" / "mine.yaml").write_text(EXPERIMENT.lstrip())
    command = ["pipeline", "--config-dir", "mine", "experiment=mine", f"data={strangers}"]
    run(*command, "out=table")
    kinds = sorted(path.name.split("-")[0] for path in (tmp_path / "runs").iterdir())
    assert kinds == ["generator", *["palms"] * 4, "prior", *["recogniser"] * 8, *["scores"] * 8]

    folders = json.loads((tmp_path / "table" / "manifest.json").read_text())["scores"]
    eers = np.reshape(
        [json.loads((tmp_path / f / "metrics.json").read_text())["mean"]["eer"] for f in folders], (2, 2, 2)
    )
    with (tmp_path / "table" / "table.csv").open(encoding="utf-8") as file:
        real, tuned = csv.DictReader(file)
    assert real["Arm"] == "'=real | 100%" and "Paper, TAR@1e-6" not in real  # these palms are not Tongji's
    assert float(tuned["EER mean"]) == pytest.approx(eers[1, :, 0].mean(), abs=1e-6)
    assert float(tuned["EER std"]) == pytest.approx(eers[1, :, 0].std(ddof=1), abs=1e-6)
    assert float(real["EER, disturbed mean"]) == pytest.approx(eers[0, :, 1].mean(), abs=1e-6)
    assert eers[0, :, 1].mean() > eers[0, :, 0].mean()
    assert r"=real \| 100%" in (tmp_path / "table" / "table.md").read_text("utf-8")
    assert r"100\%" in (tmp_path / "table" / "table.tex").read_text("utf-8")

    shutil.rmtree(tmp_path / folders[0])
    before = {
        path: path.stat().st_mtime_ns
        for kind in ("*.safetensors", "metrics.json", "0001.png")
        for path in tmp_path.rglob(kind)
    }
    run(*command, "out=again")
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert (tmp_path / "again" / "table.csv").read_bytes() == (tmp_path / "table" / "table.csv").read_bytes()


def test_a_finished_table_survives_a_changed_input(run, refused, generator, strangers, tmp_path):
    (tmp_path / "mine.yaml").write_text(EXPERIMENT.partition("arms:")[0] + "arms: [{label: a}]\nseeds: [0]")
    weights = Path(shutil.copy(generator / "generator.safetensors", tmp_path))
    command = ["pipeline", "config=mine.yaml", f"data={strangers}", f"generator={weights}", "disturb=false", "out=t"]
    run(*command)
    (tmp_path / "t" / "table.tex").write_text("edited")
    run(*command)
    save_model(weights, load_generator(str(weights)), half=True)
    assert "choose another out" in refused(*command)
    assert (tmp_path / "t" / "table.tex").read_text() == "edited"


@pytest.mark.parametrize("scale", ["cpu", "paper"])
@pytest.mark.parametrize("experiment", sorted(path.stem for path in (CONFIGS / "experiment").glob("*.yaml")))
def test_the_arms_of_every_shipped_experiment_differ(experiment, scale):
    configs, plans = [], []
    cli.run("pipeline", pipeline.PipelineConfig, configs.append, [f"experiment={experiment}", f"scale={scale}"])
    for arm in configs[0].arms:
        plans.append([])
        pipeline.run_arm(configs[0], arm, 0, lambda name, config: plans[-1].append(config) or name)
    assert len(set(map(repr, plans))) == len(plans) > 1
    assert ("optimizer='sgd'" in repr(plans[0])) == (scale == "paper" and experiment != "baselines")


def test_refining_continues_the_recogniser_on_the_same_identities():
    configs, stages = [], {}
    overrides = ["experiment=bundled", "+stages.generate.gamma=2", "+stages.generate.K=800"]
    cli.run("pipeline", pipeline.PipelineConfig, configs.append, overrides)
    real, _, tuned = configs[0].arms
    pipeline.run_arm(configs[0], tuned, 7, lambda name, config: stages.update({name: config}) or name)
    first, second = stages["generate"], stages["regenerate"]
    assert (first.ids, first.gamma, first.seed) == (second.ids, second.gamma, second.seed) == (2000, 2, 7)
    assert (first.sharing.K, second.sharing.K, second.prior["name"]) == (800, 250, "hand")
    refine = stages["refine"]
    assert (stages["train_recog"].spec.whiten, refine.spec.whiten) == (0, 384)
    assert (refine.init, refine.dataset.data, stages["fine_tune"].init) == ("train_recog", "regenerate", "refine")

    pipeline.run_arm(configs[0], real, 7, lambda name, config: stages.update({name: config}) or name)
    assert (stages["refine"].dataset.identities, stages["refine"].steps) == ("1-300", refine.steps)
    assert stages["evaluate"].recogniser == "refine"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+stages.generate.gama=2", "arm K = 0: gama"),
        ("+stages.train_recog.lr=-1", "lr must be"),
        ("+stages.training.lr=1", "a stage must be one of"),
        ("test_identities=6-12", "share palms"),
    ],
)
def test_mistakes_are_found_before_any_stage_runs(refused, strangers, tmp_path, override, message):
    assert message in refused("pipeline", "experiment=table1_k", f"data={strangers}", "train_identities=1-6", override)
    assert not list(tmp_path.iterdir())


def test_a_generator_that_knows_the_test_palms_is_refused_before_any_stage(refused, generator, palms, tmp_path):
    line = ["pipeline", f"data={palms}", f"generator={generator}", "train_identities=1-5"]
    assert "test_identities=301-450 selects nothing" in refused(*line)
    assert f"went into generator={generator}" in refused(*line, "test_identities=6-10")
    assert not list(tmp_path.iterdir())


def test_rows_that_only_evaluate_train_nothing(run, strangers, many_palms, tmp_path):
    line = ["experiment=baselines", f"data={many_palms}", "test_identities=1-8", f"test_data={strangers}"]
    run("pipeline", *line, "disturb=false", "out=t")
    assert [path.name.split("-")[0] for path in (tmp_path / "runs").iterdir()] == ["scores"] * 4
    table = (tmp_path / "t" / "table.md").read_text("utf-8")
    assert "many (40 images of 8 palms) and strangers (60 images of 12 palms)" in table and "| BOCV" in table
