from deficiency._cli import main

main()
