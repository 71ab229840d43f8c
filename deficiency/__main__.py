from deficiency._cli import main

if __name__ == "__main__":  # Worker processes import this file too.
    main()
