import importlib
import random
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from omegaconf import OmegaConf

import diffpalm
from diffpalm import cli
from diffpalm.__main__ import COMMANDS
from diffpalm.composer import CONFIGS
from diffpalm.config import flat_fields, flat_values
from diffpalm.experiments.arms import PipelineConfig, run_arm
from diffpalm.generation.config import GenerateConfig
from diffpalm.training.config import TrainDiffusionConfig, TrainRecogConfig


def jobs(command, schema, *arguments):
    configs = []
    cli.run(command, schema, configs.append, [str(argument) for argument in arguments])
    return configs


def keys(config):
    return SimpleNamespace(**flat_values(config))


def generate(*arguments):
    return jobs("generate", GenerateConfig, *arguments)


def test_flags_overrides_and_yaml_agree(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "K: 200\nsave_creases: true\nprior: joint\nsampler: {grain: 0.5}\n", "utf-8-sig"
    )
    (expected,) = generate("K=200", "save_creases=true", "prior=joint", "sampler.grain=0.5")
    assert (expected.sharing.K, expected.save_creases, expected.prior["name"], expected.sampler["grain"]) == (
        200,
        True,
        "joint",
        0.5,
    )
    assert generate("--K", "200", "--save-creases", "--prior=joint", "--sampler.grain", "0.5") == [expected]
    assert generate(f"config={tmp_path / 'mine.yaml'}") == [expected]


def test_the_command_line_beats_a_saved_config(tmp_path):
    (saved,) = generate("K=200", "prior=joint", "ids=3")
    OmegaConf.save(flat_values(saved), tmp_path / "config.yaml")
    assert generate("--config", tmp_path / "config.yaml") == [saved]
    assert generate("K=1", "prior=bezier", f"config={tmp_path / 'config.yaml'}") == generate(
        "K=1", "prior=bezier", "ids=3"
    )


@pytest.mark.parametrize(
    "path", ["a b", "a,b", "K=5/x", "Zoë/掌", "run (2)", "a[1]", "it's", "C:\\runs\\", "007", "1e3"]
)
def test_a_path_stays_text(path):
    assert generate(f"out={path}")[0].out == generate("--out", path)[0].out == path
    assert jobs("train_recog", TrainRecogConfig, f"validation.data={path}")[0].validation.data == path


@pytest.mark.parametrize(
    ("command", "schema", "choice"),
    [("generate", GenerateConfig, "prior=bezier"), ("train_recog", TrainRecogConfig, "backbone=resnet50")],
)
def test_a_saved_config_keeps_a_choice_with_other_keys(tmp_path, command, schema, choice):
    (saved,) = jobs(command, schema, choice)
    OmegaConf.save(flat_values(saved), tmp_path / "config.yaml")
    assert jobs(command, schema, f"config={tmp_path / 'config.yaml'}") == [saved]


@pytest.mark.parametrize("prior", ["bezier", {"name": "bezier"}, "mine", {"name": "joint", "max_wrinkles": 9}])
def test_commands_pipeline_and_api_compose_alike(prior, tmp_path):
    (tmp_path / "prior").mkdir()
    (tmp_path / "prior" / "mine.yaml").write_text("defaults: [joint, _self_]\nmax_wrinkles: 9")
    OmegaConf.save({"prior": prior}, tmp_path / "generate.yaml")
    OmegaConf.save({"stages": {"generate": {"prior": prior}}}, tmp_path / "pipeline.yaml")
    (command,) = generate("--config-dir", tmp_path, f"config={tmp_path / 'generate.yaml'}")
    (pipeline,) = jobs("pipeline", PipelineConfig, "--config-dir", tmp_path, f"config={tmp_path / 'pipeline.yaml'}")
    stages = {}
    run_arm(pipeline, pipeline.arms[1], 0, lambda name, config: stages.update({name: config}) or name)
    api = diffpalm.load_generator(prior=prior, config_dir=tmp_path)._synthesiser.config
    expected = {"name": "bezier"} if "bezier" in str(prior) else {"name": "joint", "min_wrinkles": 4, "max_wrinkles": 9}
    assert command.prior == stages["generate"].prior == api.prior == expected


def test_a_saved_pipeline_config_keeps_its_arms(tmp_path):
    (saved,) = jobs("pipeline", PipelineConfig, "experiment=table1_k")
    OmegaConf.save(flat_values(saved), tmp_path / "config.yaml")
    assert jobs("pipeline", PipelineConfig, f"config={tmp_path / 'config.yaml'}") == [saved]


def test_lists_give_each_dataset_its_own_keys():
    (config,) = jobs("train_recog", TrainRecogConfig, "data=[a b,'c,d']", "identities=['1-3,7',null]", "rotate=90")
    first, second = config.dataset.sources("train")
    assert (str(first.path), first.identities, first.rotate) == ("a b", (range(1, 4), range(7, 8)), 90)
    assert (str(second.path), second.identities, second.rotate) == ("c,d", None, 90)


def test_a_dataset_config_gives_each_command_its_half():
    (config,) = jobs("train_recog", TrainRecogConfig, "dataset=casia", "data=here")
    assert [(s.naming, s.split) for half in ("train", "test") for s in config.dataset.sources(half)] == [
        ("casia", "train"),
        ("casia", "test"),
    ]
    (chosen,) = jobs("train_recog", TrainRecogConfig, "dataset=tongji", "identities=1-300")
    assert chosen.dataset.sources("train")[0].split == "all"
    assert len(jobs("train_recog", TrainRecogConfig, "dataset=paper_train")[0].dataset.sources("train")) == 7


def test_sweep_jobs_never_share_a_folder():
    configs = generate("-m", "K=0,500", "prior=joint,bezier", "out=s")
    assert [config.out for config in configs] == [f"s/K={K},prior={p}" for K in (0, 500) for p in ("joint", "bezier")]
    assert [config.out for config in generate("K=range(0,3)", "out=s", "-m")] == ["s/K=0", "s/K=1", "s/K=2"]
    assert [config.out for config in generate("K=0,5", "out=k${K}", "--multirun")] == ["k0", "k5"]


def test_the_paper_configs_hold_the_papers_numbers():
    diffusion = keys(*jobs("train_diffusion", TrainDiffusionConfig, "config=paper", "data=x"))
    assert (diffusion.steps, diffusion.batch_size, diffusion.lr, diffusion.ema) == (30_000, 64, 1e-4, 0.9999)
    assert (diffusion.prediction, diffusion.optimizer, diffusion.model["attention_levels"]) == ("eps", "adamw", [4])
    (dataset,) = generate("config=paper")
    assert (dataset.ids, dataset.samples, dataset.steps, dataset.sampler["grain"]) == (2000, 20, 1000, 0)
    recog = keys(*jobs("train_recog", TrainRecogConfig, "config=paper"))
    assert (recog.loss, recog.margin, recog.logit_scale, recog.lr, recog.batch_size, recog.size) == (
        "arcface",
        0.5,
        64,
        0.1,
        256,
        112,
    )
    assert [drop * recog.epochs for drop in recog.lr_drops] == [7, 15]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_explains_every_key(command, run, capsys):
    run(command, "--help")
    text = capsys.readouterr().out
    schema = getattr(importlib.import_module(f"diffpalm.{command}"), command.title().replace("_", "") + "Config")
    for field in flat_fields(schema).values():
        assert re.search(rf"^{field.name}(:.* # \w|= chooses)", text, re.MULTILINE), field.name


@pytest.mark.parametrize("command", COMMANDS)
def test_a_typo_is_answered_before_torch_is_imported(command):
    key = {"clean": "data", "enrol": "gallery"}.get(command, "out")
    line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        f"diffpalm.{command}",
        f"{key}{key[-1]}=x",
    ]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 2
    assert [text for text in result.stderr.splitlines() if not text.startswith("import time")] == [
        f"error: unknown key {key}{key[-1]}: did you mean {key}?"
    ]
    assert not re.search(r"\| +(torch|numpy)$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("generate K=1001", "K must be between 0 and 1000, got 1001"),
        ("generate --K -1", "K must be between 0 and 1000, got -1"),
        ("generate K=many", "K: Value 'many'"),
        ("generate K=0,500", "add -m"),
        ("generate k=5", "did you mean K?"),
        ("generate gamma=0", "gamma must be a number above 0"),
        ("generate gamma=nan", "gamma must be a number above 0"),
        ("generate prior=spline", "prior must be one of bezier, hand, joint, mixture, polynomial"),
        ("generate prior=bezier gamma=2", "gamma does not apply"),
        ("generate prior.wrinkles=lots", "prior.wrinkles must be int"),
        ("generate sampler.grian=1", "sampler.grian"),
        ("generate sampler.grain=9", "sampler.grain must be between"),
        ("generate generator=nowhere", "generator=nowhere"),
        ("generate device=cuda:99", "not available"),
        ("generate config=nowhere.yaml", "nowhere.yaml"),
        ("generate stray", "neither key=value nor --key value"),
        ("generate --out", "--out needs a value"),
        ("train_diffusion", "set data="),
        ("train_diffusion data=nowhere", "data=nowhere does not exist"),
        ("train_diffusion data=.", "holds no images"),
        ("train_diffusion data=. size=100", "size must be a multiple of 16"),
        ("train_recog data=[a,b] rotate=[0]", "rotate lists 1 values for 2 datasets"),
        ("train_recog data=. naming=tongi", "naming must be"),
        ("evaluate", "set data="),
        ("fit_creases", "or labels="),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, message, refused, tmp_path):
    assert message in refused(*arguments.split())
    assert set(tmp_path.rglob("*")) <= {tmp_path / "runs"}


def test_the_console_command_lists_and_runs_every_verb():
    def console(*arguments):
        return subprocess.run([sys.executable, "-m", "diffpalm", *arguments], capture_output=True, text=True)

    assert re.findall(r"^  (\w+) +[A-Z]", console().stdout, re.MULTILINE) == list(COMMANDS)
    assert set(COMMANDS) == {path.stem for path in CONFIGS.glob("*.yaml")}
    assert "lr: 0.5" in console("train-recog", "--lr", "0.5", "--cfg", "job").stdout
    assert "crease_dropout" in console("train_diffusion", "--help").stdout
    assert (console("genrate").returncode, console("generate", "K=-1").returncode) == (2, 2)


def test_any_mix_and_order_of_flag_styles_means_the_same():
    rng, values = random.Random(0), {"K": "7", "crease_fit": "a=b c", "share_start": "true", "gamma": "-1e-3"}
    for _ in range(200):
        styles = [
            rng.choice([[f"{key}={value}"], [f"--{key}={value}"], [f"--{key.replace('_', '-')}", value]])
            for key, value in rng.sample(list(values.items()), len(values))
        ]
        assert cli.split_arguments([word for words in styles for word in words], {"share_start"}, ()) == (values, [])
