from napari_hush.cli import main

raise SystemExit(main())
