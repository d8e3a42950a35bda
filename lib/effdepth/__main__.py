from effdepth.cli import main

if __name__ == "__main__":
    main()
