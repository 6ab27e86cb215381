from w2v_torch.cli.main import main

raise SystemExit(main())
