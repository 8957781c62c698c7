from edgetensor.cli import main

main(prog_name="edgetensor")
