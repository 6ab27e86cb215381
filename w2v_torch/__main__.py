from w2v_torch.cli.main import run

raise SystemExit(run())
