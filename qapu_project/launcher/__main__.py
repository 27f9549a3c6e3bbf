from qapu_project.launcher.cli import main

main()
